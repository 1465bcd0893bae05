"""The clients, the GPU and the clock around SGLang's event loop."""

import tempfile
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kvsim.clients import Clients, Request
from kvsim.recording import MOST_EMPTY_PLANS, Clock, NoProgressError, Outcome, Step
from kvsim.sglang.scheduler import EOS, Engine, Prompt, Work


@dataclass(frozen=True)
class Job(Request):
    # Its first tokens as runs of (name, count), made when it arrives. The rest are its own.
    shared_runs: Callable[[], Iterable[tuple[Hashable, int]]]
    max_tokens: int | None


class Replay:
    """The `World` of scheduler.py. Planning takes no time."""

    def __init__(self, jobs: list[Job], clock: Clock, ignore_eos: bool) -> None:
        self.jobs, self.clock, self.ignore_eos = jobs, clock, ignore_eos
        self.clients = Clients(jobs)
        self.outcomes = self.clients.outcomes
        self.vocabulary: dict[Hashable, int] = {}
        self.open: dict[int, list[int]] = {}  # the tokens of requests sent and not ended
        self.step_ends: deque[int] = deque()
        self.now = self.busy_until = self.step_count = self.preemptions = self.empty_plans = 0

    def run(self, model: Path, flags: list[str], on_step: Callable[[Step], None]) -> None:
        """At each call of `on_step`, `engine` is as it was just after planning that step."""
        self.on_step = on_step
        with tempfile.TemporaryDirectory() as scratch:
            self.engine = Engine(self, model, flags, Path(scratch))
            self.engine.run_event_loop()

    def _tokens(self, request: int) -> list[int]:
        """The prompt, then the output, whose last token is EOS."""
        job = self.jobs[request]
        tokens: list[int] = []
        length = job.prompt + job.output - 1
        for name, count in (*job.shared_runs(), (("own", request), length)):
            token = self.vocabulary.setdefault(name, EOS + 1 + len(self.vocabulary))
            tokens += [token] * min(count, length - len(tokens))
        if len(self.vocabulary) + EOS >= self.engine.model_config.vocab_size:
            raise ValueError("the trace has more distinct prefixes than the model has tokens")
        return [*tokens, EOS]

    def receive(self) -> Prompt | None:
        if self.clients.next_time() > self.now:
            return None
        request = self.clients.send().request
        job = self.jobs[request]
        self.open[request] = tokens = self._tokens(request)
        return Prompt(request, tokens[: job.prompt], job.max_tokens, self.ignore_eos, job.priority)

    def launch(self, step: list[Work]) -> list[int]:
        start = max(self.now, self.busy_until)
        tokens = sum(work.end - work.start for work in step)
        duration = self.clock(tokens, sum(work.end for work in step))
        self.busy_until, self.empty_plans = start + duration, 0
        self.step_ends.append(self.busy_until)
        running, waiting = self.engine.queues()
        self.on_step(
            Step(self.step_count, start, duration, running, waiting, tokens, self.preemptions)
        )
        self.step_count += 1
        sampled = []
        for work in step:
            outcome, known = self.outcomes[work.request], self.open[work.request]
            if outcome.first_scheduled_ns is None:
                outcome.first_scheduled_ns, outcome.host_hit_tokens = start, work.host_hit
                outcome.hit_tokens = work.start - work.host_hit
            sampled.append(known[min(work.end, len(known) - 1)])  # overlap runs a step past EOS
        return sampled

    def settle(self) -> None:
        self.now = max(self.now, self.step_ends.popleft())

    def deliver(self, request: int, output_tokens: int) -> None:
        outcome = self.outcomes[request]
        if output_tokens > outcome.output_tokens and outcome.first_scheduled_ns is not None:
            outcome.output_tokens = output_tokens
            outcome.first_token_ns = outcome.first_token_ns or self.now
            is_whole = output_tokens == self.jobs[request].output
            outcome.status = "finished" if is_whole else "truncated"

    def retract(self, request: int) -> None:
        self.outcomes[request].preemptions += 1
        self.preemptions += 1

    def end(self, request: int, refused: bool) -> None:
        del self.open[request]
        if refused:
            self.outcomes[request] = Outcome(request, self.outcomes[request].arrival_ns)
        elif self.outcomes[request].first_scheduled_ns is not None:
            self.outcomes[request].finish_ns = self.now
        self.clients.end(request, self.now)

    def idle(self) -> bool:
        if self.open:  # a real server would plan again at once
            self.empty_plans += 1
            if self.empty_plans > MOST_EMPTY_PLANS:
                raise NoProgressError(f"SGLang makes no progress at step {self.step_count}")
        elif self.clients.due:
            self.now = max(self.now, int(self.clients.next_time()))
        return bool(self.open or self.clients.due)
