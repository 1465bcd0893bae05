"""A prefill and a decode engine on one clock, with stand-ins for the proxy and both NIXL workers.

Transfers use the link one at a time. An engine hears of those that have ended when it settles a
plan, and sleeps while only an arrival or a transfer can change anything.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.outputs import KVConnectorOutput

from kvsim.recording import NoProgressError, Outcome, Step
from kvsim.vllm.engine import Engine, Plan

KV_ROLES = ("kv_producer", "kv_consumer")


class Arrival(NamedTuple):
    time: int
    outcome: Outcome
    transfer_params: dict[str, Any]


class Notice(NamedTuple):
    """A transfer's end, which a worker has yet to report."""

    time: int
    request: str


class Side:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.arrivals: deque[Arrival] = deque()
        self.notices: deque[Notice] = deque()
        self.open: deque[Plan] = deque()

    def due(self) -> float:
        """When its oldest plan ends or, with none open, when something wakes it."""
        if self.open:
            return max(self.engine.now, self.open[0].end_ns)
        times = [queue[0].time for queue in (self.arrivals, self.notices) if queue]
        return max(self.engine.now, min(times, default=math.inf))

    def settle(self, transfers_are: str) -> list[Any]:
        self.engine.now = now = int(self.due())
        plan = (
            self.open.popleft() if self.open else Plan(SchedulerOutput.make_empty(), now, now, [])
        )
        ended = []  # a list where vLLM has a set, to fix the order in which blocks are released
        while self.notices and self.notices[0].time <= now:
            ended.append(self.notices.popleft().request)
        report = KVConnectorOutput(**{transfers_are: ended}) if ended else None
        return self.engine.settle(plan, report)

    def plans(self) -> Iterator[Plan]:
        engine = self.engine
        while self.arrivals and self.arrivals[0].time <= engine.now:
            engine.arrive(*self.arrivals.popleft()[1:])
        while engine.scheduler.has_unfinished_requests() and len(self.open) < engine.depth:
            self.open.append(plan := engine.schedule())
            yield plan
            changes = (
                plan.output.kv_connector_metadata.reqs_to_recv or plan.output.preempted_req_ids
            )
            if not (changes or any(each.step for each in self.open)):
                self.open.clear()
                break


class Disaggregated:
    def __init__(self, engines: list[Engine], block_bytes: int, bytes_per_second: int) -> None:
        self.prefill, self.decode = map(Side, engines)
        self.block_bytes, self.bytes_per_second = block_bytes, bytes_per_second
        self.link_free = 0
        for outcome in sorted(engines[0].outcomes, key=lambda outcome: outcome.arrival_ns):
            self.prefill.arrivals.append(
                Arrival(outcome.arrival_ns, outcome, {"do_remote_decode": True})
            )

    def steps(self) -> Iterator[tuple[int, Step]]:
        """Runs to the end, and gives each step with its engine: 0 for prefill and 1 for decode."""
        sides = [self.prefill, self.decode]
        while (side := min(sides, key=Side.due)).due() < math.inf:
            if side is self.prefill:
                for update in side.settle("finished_sending"):  # the proxy drops this token
                    outcome = side.engine.outcomes[int(update.request_id)]
                    self.decode.arrivals.append(
                        Arrival(side.engine.now, outcome, update.kv_transfer_params)
                    )
            else:
                for update in side.settle("finished_recving"):
                    side.engine.deliver(update)
            for plan in side.plans():
                for name, load in plan.output.kv_connector_metadata.reqs_to_recv.items():
                    self._transfer(name, load, plan.start_ns)
                if plan.step:
                    yield sides.index(side), plan.step
        if any(side.engine.scheduler.requests for side in sides):
            raise NoProgressError("vLLM makes no progress")

    def _transfer(self, name: str, load: Any, ready_ns: int) -> None:
        size = sum(map(len, load.local_block_ids)) * self.block_bytes
        self.link_free = max(ready_ns, self.link_free) - (-size * 10**9 // self.bytes_per_second)
        self.prefill.notices.append(Notice(self.link_free, name))
        if load.awaiting_kvs:
            self.decode.notices.append(Notice(self.link_free, name))
