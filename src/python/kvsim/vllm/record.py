"""Records what vLLM does with each CASE, beside the case's `args` file."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kvsim.clients import Clients
from kvsim.recording import (
    Step,
    linear_clock,
    parse_command,
    read_args,
    release_of,
    write_table,
)
from kvsim.vllm.case import parse_flags, read_jobs, read_layers
from kvsim.vllm.copier import Copier
from kvsim.vllm.data_parallel import DataParallel
from kvsim.vllm.disaggregation import KV_ROLES, Disaggregated
from kvsim.vllm.engine import Engine
from kvsim.vllm.ledger import COLUMNS, Ledger
from kvsim.vllm.releases import INSTALLED, RELEASE
from kvsim.vllm.replay import Replay
from kvsim.vllm.scheduler import scheduler_for_layout


class Meter:
    """One engine's ledger over time."""

    def __init__(self, ledger: Ledger, copier: Copier | None, keep_steps: bool) -> None:
        self.ledger, self.copier, self.keep_steps = ledger, copier, keep_steps
        self.computed_tokens = 0
        self.peak: Counter[str] = Counter()
        self.byte_ns: Counter[str] = Counter()
        self.resting: list[tuple[dict[str, int], int]] = []
        self.steps: list[dict[str, int]] = []

    def rest(self, duration_ns: int) -> None:
        """Rest counts only if a step follows it. Requests that are turned away bring none."""
        self.resting.append((self._read(), duration_ns))

    def _read(self) -> dict[str, int]:
        return self.ledger.read() | {"host": self.copier.resident_bytes() if self.copier else 0}

    def measure(self, step: Step) -> None:
        """Counts a step, and the rest before it."""
        self.computed_tokens += step.scheduled_tokens
        level = self._read()
        for sizes, duration in (*self.resting, (level, step.duration_ns)):
            for name, size in sizes.items():
                self.peak[name] = max(self.peak[name], size)
                self.byte_ns[name] += size * duration
        self.resting.clear()
        if self.keep_steps:
            row = {name: level[name] for name in COLUMNS} | self.ledger.recount(level["rounding"])
            self.steps.append(vars(step) | {f"{name}_bytes": size for name, size in row.items()})

    def peaks(self) -> dict[str, Any]:
        return {"peak": {f"{name}_bytes": self.peak[name] for name in COLUMNS}}


class Recording:
    def __init__(self, case: Path, keep_steps: bool) -> None:
        flags = parse_flags(read_args(case))
        if release_of(flags.engine_version) != INSTALLED:
            raise SystemExit(f"{case} is for vLLM {flags.engine_version}, and this is {INSTALLED}")
        flags.block_size = flags.block_size or RELEASE.default_block_size
        layers = read_layers(case / flags.model)
        jobs = read_jobs(case / flags.trace, flags.trace_block_size)
        self.clients = clients = Clients(jobs, flags.request_timeout)
        self.outcomes = clients.outcomes
        self.engines: list[Engine] = []
        self.meters: list[Meter] = []
        clock = linear_clock(flags.step_time)
        for role in KV_ROLES if flags.prefill_replicas else [None] * flags.data_parallel_size:
            scheduler, self.block_bytes = scheduler_for_layout(layers, flags, role)
            copier = None
            if flags.kv_offloading_size or (flags.prefill_offloading_size and not self.engines):
                copier = Copier(scheduler, self.block_bytes, flags.kv_offloading_bandwidth)
            self.engines.append(Engine(scheduler, clients, clock, flags.acceptance_length, copier))
            ledger = Ledger(scheduler, layers, self.block_bytes)
            self.meters.append(Meter(ledger, copier, keep_steps))
        self.has_ranks = flags.data_parallel_size > 1
        self.copier = self.engines[0].copier

        if flags.prefill_replicas:
            pair = Disaggregated(self.engines, self.block_bytes, flags.kv_transfer_bandwidth)
            for side, step in pair.steps():
                self.meters[side].measure(step)
        elif self.has_ranks:
            ranks = DataParallel(self.engines, in_lockstep=flags.enable_expert_parallel)
            ranks.run(lambda rank, step: self.meters[rank].measure(step))
        else:
            replay = Replay(self.engines[0])
            replay.on_rest = self.meters[0].rest
            for step in replay.steps():
                self.meters[0].measure(step)

    def _offload(self, copier: Copier) -> dict[str, Any]:
        meter, end = self.meters[0], self.engines[0].busy_until
        # The host evicts only to store, so it is never fuller than at the end.
        resident = {"mean": meter.byte_ns["host"] / end, "peak": copier.resident_bytes()}
        in_time = {"resident_bytes": resident} if len(self.engines) == 1 else {}  # needs the rests
        return {
            "hit_tokens": sum(outcome.host_hit_tokens for outcome in self.outcomes),
            "stored_bytes": copier.stored_bytes,
            "loaded_bytes": copier.loaded_bytes,
            "evicted_bytes": copier.stored_bytes - copier.resident_bytes(),
            "capacity_bytes": copier.capacity_bytes(),
            **in_time,
            "load_ms": copier.load_ns / 1e6,
        }

    def _ledgers(self, end: int) -> dict[str, Any]:
        """Means are summed over the engines, and peaks are each engine's own."""
        if self.has_ranks:  # both would need the ledger of a rank that only keeps pace
            return {"replicas": [{"steps": engine.step_count} for engine in self.engines]}
        byte_ns = sum((meter.byte_ns for meter in self.meters), Counter[str]())
        mean = {"mean": {f"{name}_bytes": byte_ns[name] / end for name in COLUMNS}}
        if len(self.meters) == 1:
            return {"ledger": self.meters[0].peaks() | mean}
        replicas = [
            {"steps": engine.step_count, "ledger": meter.peaks()}
            for engine, meter in zip(self.engines, self.meters, strict=True)
        ]
        return {"ledger": mean, "replicas": replicas}

    def summary(self) -> dict[str, Any]:
        plan = self.engines[-1].scheduler.kv_cache_config
        end = max(engine.busy_until for engine in self.engines)
        summary = {
            "pool": {
                "blocks": plan.num_blocks,
                "block_bytes": self.block_bytes,
                "groups": len(plan.kv_cache_groups),
            },
            "requests": self.clients.statuses(),
            "steps": sum(engine.step_count for engine in self.engines),
            "simulated_ns": end,
            "tokens": {
                **self.clients.tokens(),
                "computed": sum(meter.computed_tokens for meter in self.meters),
            },
            "preemptions": {"total": sum(engine.preemptions for engine in self.engines)},
        } | self._ledgers(end)
        return summary | ({"offload": self._offload(self.copier)} if self.copier else {})

    def write(self, folder: Path) -> None:
        (folder / "summary.json").write_text(json.dumps(self.summary(), indent=1) + "\n")
        requests = [asdict(outcome) for outcome in self.outcomes]
        if not self.copier:
            for row in requests:
                del row["host_hit_tokens"]
        write_table(folder / "requests.csv.gz", requests)
        steps = [
            step | ({"replica": replica} if len(self.meters) > 1 else {})
            for replica, meter in enumerate(self.meters)
            for step in meter.steps
        ]
        if steps:
            write_table(folder / "steps.csv.gz", steps)


def main() -> None:
    options = parse_command(__doc__)
    for case in options.cases:
        recording = Recording(case, keep_steps=not options.no_steps)
        recording.write(case)
        summary = recording.summary()
        steps, preemptions = summary["steps"], summary["preemptions"]["total"]
        print(f"{case.name}: {steps} steps, {preemptions} preemptions")


if __name__ == "__main__":
    main()
