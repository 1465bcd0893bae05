"""The loop of one vLLM engine, on a simulated clock."""

import math
from collections import deque
from collections.abc import Callable, Iterator

from kvsim.recording import MOST_EMPTY_PLANS, NoProgressError, Step
from kvsim.vllm.copier import Copier
from kvsim.vllm.engine import Engine, Plan

# After so many empty plans, only the end of a load or an arrival changes anything.
PLANS_TO_REST = 8


class Replay:
    def __init__(self, engine: Engine, copier: Copier | None = None) -> None:
        self.engine, self.copier = engine, copier
        # Told of the time that passes with no step.
        self.on_rest: Callable[[int], None] = lambda nanoseconds: None
        self.finished: list[str] = []  # since the last plan

    def steps(self) -> Iterator[Step]:
        """Runs to the end. At each step the scheduler is as it was just after planning it."""
        engine = self.engine
        pending = deque(sorted(engine.outcomes, key=lambda outcome: outcome.arrival_ns))
        in_flight: deque[Plan] = deque()
        empty_plans = 0
        while pending or in_flight or self._has_work():
            if not in_flight and not self._has_work():
                self._rest_until(pending[0].arrival_ns)
            while pending and pending[0].arrival_ns <= engine.now:
                engine.arrive(pending.popleft())
            if self._has_work():
                in_flight.append(plan := self._schedule())
                if plan.step:
                    yield plan.step
                empty_plans = 0 if plan.step else empty_plans + 1
                if empty_plans > MOST_EMPTY_PLANS:
                    raise NoProgressError("vLLM makes no progress")
                if empty_plans >= PLANS_TO_REST and self.copier and self.copier.loads:
                    arrival = pending[0].arrival_ns if pending else math.inf
                    self._rest_until(int(min(self.copier.loads[0].end_ns, arrival)))
                    while in_flight:
                        self._settle(in_flight.popleft())
                    empty_plans = 0
                if len(in_flight) < engine.depth:
                    continue
            if in_flight:
                self._settle(in_flight.popleft())

    def _has_work(self) -> bool:
        """Copies to the host go on after the last request has finished."""
        scheduler = self.engine.scheduler
        return bool(
            scheduler.has_requests() if self.copier else scheduler.has_unfinished_requests()
        )

    def _rest_until(self, time: int) -> None:
        if time > self.engine.now:
            self.on_rest(time - self.engine.now)
            self.engine.now = time

    def _schedule(self) -> Plan:
        # vLLM keeps these in a set, whose order differs from run to run. The host's LRU follows it.
        self.engine.scheduler.finished_req_ids, self.finished = self.finished, []
        plan = self.engine.schedule()
        if not self.copier:
            return plan
        self.copier.begin(plan.output, plan.start_ns)
        for admitted in plan.output.scheduled_new_reqs:
            outcome = self.engine.outcomes[int(admitted.req_id)]
            if outcome.first_scheduled_ns == plan.start_ns:
                hit = admitted.num_computed_tokens
                outcome.hit_tokens = self.copier.gpu_hits.get(admitted.req_id, hit)
                outcome.host_hit_tokens = hit - outcome.hit_tokens
        return plan

    def _settle(self, plan: Plan) -> None:
        engine = self.engine
        engine.now = max(engine.now, plan.end_ns)
        report = self.copier.report(plan.output, engine.now) if self.copier else None
        for update in engine.settle(plan, report):
            engine.deliver(update)
            if update.finished:
                self.finished.append(update.request_id)
