"""Sends a trace's requests, each once those that it waits for have ended."""

import heapq
import math
from collections import defaultdict

from kvsim.recording import Outcome
from kvsim.vllm.case import Job


class Clients:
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
