"""One of vLLM's schedulers, with a stand-in for its worker and its model."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from vllm.sampling_params import SamplingParams
from vllm.v1.core import kv_cache_utils
from vllm.v1.outputs import DraftTokenIds, KVConnectorOutput, ModelRunnerOutput
from vllm.v1.request import Request, RequestStatus

from kvsim.clients import Clients
from kvsim.recording import Clock, Outcome, Step
from kvsim.vllm.case import Job
from kvsim.vllm.copier import Copier, OrderedIds
from kvsim.vllm.releases import RELEASE

PRIVATE_PROMPT, PRIVATE_OUTPUT = 2 << 29, 3 << 29  # above every shared token id, within int32


@dataclass
class Plan:
    """A step that has been scheduled and has not ended. One that holds no tokens takes no time."""

    output: Any
    start_ns: int
    end_ns: int
    sampled: list[int]  # how many tokens each of its requests gets
    step: Step | None = None
    loads_from_host: bool = False


def short_hash(value: Any) -> bytes:
    return hash(value).to_bytes(8, "little", signed=True)


class Engine:
    def __init__(
        self,
        scheduler: Any,
        clients: Clients[Job],
        clock: Clock,
        acceptance_length: float | None = None,
        copier: Copier | None = None,
    ) -> None:
        self.scheduler, self.clients, self.clock, self.copier = scheduler, clients, clock, copier
        self.outcomes = clients.outcomes
        # vLLM keeps these in a set, whose order differs from run to run. The host's LRU follows it.
        scheduler.finished_req_ids = OrderedIds()
        self.depth: int = scheduler.vllm_config.max_concurrent_batches
        self.accepted_per_1000 = round(((acceptance_length or 1) - 1) * 1000)
        self.verified: Counter[str] = Counter()  # by request: the steps that verified drafts
        self.shared_outputs: dict[int, list[int]] = {}
        self.hasher = None
        if scheduler.cache_config.enable_prefix_caching or scheduler.connector:
            kv_cache_utils.init_none_hash(short_hash)
            self.hasher = kv_cache_utils.get_request_block_hasher(
                scheduler.hash_block_size, short_hash, scheduler.num_hash_lookahead_tokens
            )
        self.now = self.busy_until = 0
        self.arrived = self.step_count = self.preemptions = 0

    def arrive(self, outcome: Outcome, transfer_params: dict[str, Any] | None = None) -> None:
        job = self.clients.jobs[outcome.request]
        allowed = min(job.output, self.scheduler.max_model_len - job.prompt)
        if allowed < 1:
            self.clients.end(outcome.request, outcome.arrival_ns)
            return
        outcome.status = "finished" if allowed == job.output else "truncated"
        shared = job.shared_tokens()
        prompt, self.shared_outputs[outcome.request] = shared[: job.prompt], shared[job.prompt :]
        prompt += [PRIVATE_PROMPT + outcome.request] * (job.prompt - len(prompt))
        only_prefills = transfer_params and transfer_params.get("do_remote_decode")
        self.arrived += 1
        request = Request(
            str(outcome.request),
            prompt,
            SamplingParams(
                max_tokens=1 if only_prefills else allowed,
                ignore_eos=True,
                extra_args=transfer_params and {"kv_transfer_params": transfer_params},
            ),
            None,
            arrival_time=float(self.arrived),  # a real server never sees a tie
            priority=job.priority,
            block_hasher=self.hasher,
        )
        self.scheduler.add_request(request)

    def _deadlines(self) -> list[tuple[float, int]]:
        if self.clients.timeout_ns == math.inf:
            return []
        present = (int(name) for name, r in self.scheduler.requests.items() if not r.is_finished())
        return sorted((self.clients.deadline(index), index) for index in present)

    def next_alarm(self) -> float:
        """When a load from the host ends, or a client gives up."""
        times = [deadline for deadline, _ in self._deadlines()]
        return min([*times, self.copier.next_end() if self.copier else math.inf])

    def expire(self) -> None:
        """Aborts the requests whose clients have given up."""
        for deadline, index in self._deadlines():
            if deadline <= self.now:
                self.scheduler.finish_requests(str(index), RequestStatus.FINISHED_ABORTED)
                self.time_out(index)

    def time_out(self, index: int) -> None:
        self.outcomes[index].status = "timed_out"
        self.clients.end(index, self.now)

    def schedule(self) -> Plan:
        output = self.scheduler.schedule()
        self.scheduler.finished_req_ids = OrderedIds()
        start = max(self.now, self.busy_until)
        loads = self.copier is not None and self.copier.begin(output, start)
        for name in output.preempted_req_ids or ():
            self.outcomes[int(name)].preemptions += 1
            self.preemptions += 1
        batch = [self.scheduler.requests[name] for name in output.num_scheduled_tokens]
        if not batch:
            return Plan(output, start, self.now, [], None, loads)
        drafts = dict(output.scheduled_spec_decode_tokens)
        for admitted in output.scheduled_new_reqs:
            drafts.pop(admitted.req_id, None)  # filler that evens out the batch; never accepted
            outcome = self.outcomes[int(admitted.req_id)]
            if outcome.first_scheduled_ns is None:
                outcome.first_scheduled_ns = start
                gpu_hits = self.copier.gpu_hits if self.copier else {}
                outcome.hit_tokens = gpu_hits.get(admitted.req_id, admitted.num_computed_tokens)
                outcome.host_hit_tokens = admitted.num_computed_tokens - outcome.hit_tokens
        tokens = output.total_num_scheduled_tokens
        duration = self.clock(tokens, sum(request.num_computed_tokens for request in batch))
        self.busy_until = start + duration
        running, waiting = self.scheduler.get_request_counts()
        step = Step(self.step_count, start, duration, running, waiting, tokens, self.preemptions)
        self.step_count += 1
        sampled = [self._sampled(each, len(drafts.get(each.request_id, ()))) for each in batch]
        return Plan(output, start, self.busy_until, sampled, step, loads)

    def _sampled(self, request: Any, drafts: int) -> int:
        """One token, after its share of the drafts."""
        if request.is_prefill_chunk:
            return 0
        if not drafts:
            return 1
        self.verified[request.request_id] += 1
        turn, rate = self.verified[request.request_id], self.accepted_per_1000
        return 1 + min(drafts, turn * rate // 1000 - (turn - 1) * rate // 1000)

    def sampled_by(self, plan: Plan) -> list[str]:
        """Those of its requests that get a token, and have run on since it was made."""
        names = compress(plan.output.num_scheduled_tokens, plan.sampled)
        running = {r.request_id for r in self.scheduler.running if not r.num_stale_output_tokens}
        return [name for name in names if name in running]

    def _tokens(self, index: int, count: int) -> list[int]:
        """The next tokens: those that a later turn's prompt repeats, and then its own."""
        first = self.outcomes[index].output_tokens
        shared = self.shared_outputs[index][first : first + count]
        return shared + [PRIVATE_OUTPUT + index] * (count - len(shared))

    def settle(self, plan: Plan, **ended_transfers: list[str]) -> list[Any]:
        """Returns what vLLM has to tell its clients."""
        report = self.copier.report(plan.output, self.now) if self.copier else None
        if any(ended_transfers.values()):
            report = replace(report or KVConnectorOutput(), **ended_transfers)
        names = list(plan.output.num_scheduled_tokens)
        result = ModelRunnerOutput(
            req_ids=names,
            sampled_token_ids=[
                self._tokens(int(name), count)
                for name, count in zip(names, plan.sampled, strict=True)
            ],
            kv_connector_output=report,
            **RELEASE.runner_options(names),
        )
        clients = self.scheduler.update_from_output(plan.output, result).values()
        if (drafts := self.scheduler.num_spec_tokens) and self.depth == 1:
            proposed = [[PRIVATE_OUTPUT + int(name)] * drafts for name in names]
            self.scheduler.update_draft_token_ids(DraftTokenIds(names, proposed))
        return [update for client in clients for update in client.outputs]

    def deliver(self, update: Any) -> None:
        outcome = self.outcomes[int(update.request_id)]
        outcome.output_tokens += len(update.new_token_ids)
        if outcome.first_token_ns is None:
            outcome.first_token_ns = self.now
        if update.finished and self.now > self.clients.deadline(outcome.request):
            self.time_out(outcome.request)
        elif update.finished:
            outcome.finish_ns = self.now
            self.clients.end(outcome.request, self.now)
