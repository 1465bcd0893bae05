"""Sends a trace's requests to a real engine, each once those that it waits for have ended."""

import heapq
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kvsim.recording import MILLISECOND, Outcome


@dataclass(frozen=True, kw_only=True)
class Request:
    """What every engine is sent. Each adds the tokens, in its own form."""

    arrival_ns: int
    prompt: int
    output: int
    priority: int
    wait_for: tuple[int, ...] = ()  # earlier rows
    delay_ns: int = 0  # after those have ended


def request_fields(row: dict[str, Any]) -> dict[str, Any]:
    """Those of a Request, from a row of `recording.read_rows`."""
    return {
        "arrival_ns": row["arrival_ns"],
        "prompt": row["input_length"],
        "output": row["output_length"],
        "priority": row.get("priority", 0),
        "wait_for": tuple(row.get("wait_for", ())),
        "delay_ns": round(row.get("delay", 0) * MILLISECOND),
    }


Job = TypeVar("Job", bound=Request)


class Clients(Generic[Job]):
    def __init__(self, jobs: list[Job], timeout_ns: int | None = None) -> None:
        self.jobs, self.timeout_ns = jobs, timeout_ns or math.inf
        self.outcomes = [Outcome(index, job.arrival_ns) for index, job in enumerate(jobs)]
        self.unmet = [len(job.wait_for) for job in jobs]
        self.followers: dict[int, list[int]] = defaultdict(list)
        for index, job in enumerate(jobs):
            for earlier in job.wait_for:
                self.followers[earlier].append(index)
        self.due = sorted((job.arrival_ns, i) for i, job in enumerate(jobs) if not job.wait_for)

    def next_time(self) -> float:
        return self.due[0][0] if self.due else math.inf

    def send(self) -> Outcome:
        return self.outcomes[heapq.heappop(self.due)[1]]

    def deadline(self, request: int) -> float:
        return self.outcomes[request].arrival_ns + self.timeout_ns

    def end(self, request: int, time: int) -> None:
        for index in self.followers[request]:
            outcome = self.outcomes[index]
            outcome.arrival_ns = max(outcome.arrival_ns, time + self.jobs[index].delay_ns)
            self.unmet[index] -= 1
            if not self.unmet[index]:
                heapq.heappush(self.due, (outcome.arrival_ns, index))

    def served(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status != "rejected"]

    def statuses(self) -> dict[str, int]:
        counts = Counter(outcome.status for outcome in self.outcomes)
        return {name: counts[name] for name in ("finished", "truncated", "rejected")}

    def tokens(self) -> dict[str, int]:
        served = self.served()
        return {
            "prompt": sum(self.jobs[outcome.request].prompt for outcome in served),
            "output": sum(outcome.output_tokens for outcome in served),
            "hit": sum(outcome.hit_tokens for outcome in served),
        }
