"""vLLM's engine loop, on a simulated clock."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from vllm.sampling_params import SamplingParams
from vllm.v1.core import kv_cache_utils
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request

from kvsim.recording import MOST_EMPTY_PLANS, Clock, NoProgressError, Outcome, Step
from kvsim.vllm.case import Job
from kvsim.vllm.copier import Copier

PRIVATE_PROMPT, PRIVATE_OUTPUT = 1 << 40, 1 << 41  # above every shared token id
# After so many empty plans, only the end of a load or an arrival changes anything.
PLANS_TO_REST = 8


@dataclass
class Plan:
    """A step that has been scheduled and has not ended."""

    output: Any
    sampled: list[list[int]]
    end_ns: int


def short_hash(value: Any) -> bytes:
    return hash(value).to_bytes(8, "little", signed=True)


class Replay:
    def __init__(
        self, scheduler: Any, jobs: list[Job], clock: Clock, copier: Copier | None = None
    ) -> None:
        self.scheduler, self.jobs, self.clock, self.copier = scheduler, jobs, clock, copier
        # Told of the time that passes with no step.
        self.on_rest: Callable[[int], None] = lambda nanoseconds: None
        self.finished: list[str] = []  # since the last plan
        self.outcomes = [Outcome(index, job.arrival_ns) for index, job in enumerate(jobs)]
        self.shared_outputs: dict[int, list[int]] = {}
        self.hasher = None
        if scheduler.cache_config.enable_prefix_caching or copier:
            kv_cache_utils.init_none_hash(short_hash)
            self.hasher = kv_cache_utils.get_request_block_hasher(
                scheduler.hash_block_size, short_hash
            )
        self.now = self.busy_until = 0
        self.arrived = self.step_count = self.preemptions = 0

    def steps(self) -> Iterator[Step]:
        """Runs to the end. At each step the scheduler is as it was just after planning it."""
        pending = deque(sorted(self.outcomes, key=lambda outcome: outcome.arrival_ns))
        in_flight: deque[Plan] = deque()
        depth = 2 if self.scheduler.scheduler_config.async_scheduling else 1
        empty_plans = 0
        while pending or in_flight or self._has_work():
            if not in_flight and not self._has_work():
                self._rest_until(pending[0].arrival_ns)
            while pending and pending[0].arrival_ns <= self.now:
                self._arrive(pending.popleft())
            if self._has_work():
                plan, step = self._schedule()
                in_flight.append(plan)
                if step:
                    yield step
                empty_plans = 0 if step else empty_plans + 1
                if empty_plans > MOST_EMPTY_PLANS:
                    raise NoProgressError("vLLM makes no progress")
                if empty_plans >= PLANS_TO_REST and self.copier and self.copier.loads:
                    arrival = pending[0].arrival_ns if pending else math.inf
                    self._rest_until(int(min(self.copier.loads[0].end_ns, arrival)))
                    while in_flight:
                        self._settle(in_flight.popleft())
                    empty_plans = 0
                if len(in_flight) < depth:
                    continue
            if in_flight:
                self._settle(in_flight.popleft())

    def _has_work(self) -> bool:
        """Copies to the host go on after the last request has finished."""
        scheduler = self.scheduler
        return bool(
            scheduler.has_requests() if self.copier else scheduler.has_unfinished_requests()
        )

    def _rest_until(self, time: int) -> None:
        if time > self.now:
            self.on_rest(time - self.now)
            self.now = time

    def _arrive(self, outcome: Outcome) -> None:
        job = self.jobs[outcome.request]
        allowed = min(job.output, self.scheduler.max_model_len - job.prompt)
        if allowed < 1:
            return
        outcome.status = "finished" if allowed == job.output else "truncated"
        shared = job.shared_tokens()
        prompt, self.shared_outputs[outcome.request] = shared[: job.prompt], shared[job.prompt :]
        prompt += [PRIVATE_PROMPT + outcome.request] * (job.prompt - len(prompt))
        self.arrived += 1
        request = Request(
            str(outcome.request),
            prompt,
            SamplingParams(max_tokens=allowed, ignore_eos=True),
            None,
            arrival_time=float(self.arrived),  # a real server never sees a tie
            priority=job.priority,
            block_hasher=self.hasher,
        )
        self.scheduler.add_request(request)

    def _schedule(self) -> tuple[Plan, Step | None]:
        """A plan that holds no tokens takes no time, and is not a step."""
        # vLLM keeps these in a set, whose order differs from run to run. The host's LRU follows it.
        self.scheduler.finished_req_ids, self.finished = self.finished, []
        output = self.scheduler.schedule()
        start = max(self.now, self.busy_until)
        if self.copier:
            self.copier.begin(output, start)
        for name in output.preempted_req_ids or ():
            self.outcomes[int(name)].preemptions += 1
            self.preemptions += 1
        batch = [self.scheduler.requests[name] for name in output.num_scheduled_tokens]
        if not batch:
            return Plan(output, [], self.now), None
        for admitted in output.scheduled_new_reqs:
            outcome = self.outcomes[int(admitted.req_id)]
            if outcome.first_scheduled_ns is None:
                outcome.first_scheduled_ns = start
                hit = admitted.num_computed_tokens
                outcome.hit_tokens = (
                    self.copier.gpu_hits.get(admitted.req_id, hit) if self.copier else hit
                )
                outcome.host_hit_tokens = hit - outcome.hit_tokens
        tokens = output.total_num_scheduled_tokens
        duration = self.clock(tokens, sum(request.num_computed_tokens for request in batch))
        self.busy_until = start + duration
        running, waiting = self.scheduler.get_request_counts()
        step = Step(self.step_count, start, duration, running, waiting, tokens, self.preemptions)
        self.step_count += 1
        sampled = [[] if request.is_prefill_chunk else self._sample(request) for request in batch]
        return Plan(output, sampled, self.busy_until), step

    def _sample(self, request: Any) -> list[int]:
        """The next token: one that a later turn's prompt repeats, or else one of its own."""
        index = int(request.request_id)
        position = request.num_computed_tokens - request.num_prompt_tokens
        return self.shared_outputs[index][position : position + 1] or [PRIVATE_OUTPUT + index]

    def _settle(self, plan: Plan) -> None:
        self.now = max(self.now, plan.end_ns)
        names = list(plan.output.num_scheduled_tokens)
        result = ModelRunnerOutput(
            req_ids=names,
            req_id_to_index={name: index for index, name in enumerate(names)},
            sampled_token_ids=plan.sampled,
            kv_connector_output=self.copier.report(plan.output, self.now) if self.copier else None,
        )
        for client in self.scheduler.update_from_output(plan.output, result).values():
            for update in client.outputs:
                outcome = self.outcomes[int(update.request_id)]
                outcome.output_tokens += len(update.new_token_ids)
                if outcome.first_token_ns is None:
                    outcome.first_token_ns = self.now
                if update.finished:
                    outcome.finish_ns = self.now
                    self.finished.append(update.request_id)
