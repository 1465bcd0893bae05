"""Records what vLLM does with each CASE, beside the case's `args` file."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kvsim.recording import linear_clock, parse_command, read_args, write_table
from kvsim.vllm.case import parse_flags, read_jobs, read_layers
from kvsim.vllm.copier import Copier
from kvsim.vllm.ledger import COLUMNS, Ledger
from kvsim.vllm.replay import Replay
from kvsim.vllm.scheduler import group_layers, make_config, make_scheduler


class Recording:
    def __init__(self, case: Path, keep_steps: bool) -> None:
        flags = parse_flags(read_args(case))
        layers = read_layers(case / flags.model)
        config = make_config(flags, has_state=any(layer.kind == "state" for layer in layers))
        scheduler, block_bytes = make_scheduler(config, group_layers(config, layers, flags))
        jobs = read_jobs(case / flags.trace, flags.trace_block_size)
        self.copier = None
        if scheduler.connector:
            self.copier = Copier(scheduler, block_bytes, flags.kv_offloading_bandwidth)
        self.replay = Replay(scheduler, jobs, linear_clock(flags.step_time), self.copier)
        self.replay.on_rest = self._rest
        self.ledger = Ledger(scheduler, layers, block_bytes)
        self.computed_tokens = 0
        self.peak: Counter[str] = Counter()
        self.byte_ns: Counter[str] = Counter()
        self.resting: list[tuple[dict[str, int], int]] = []
        self.steps: list[dict[str, int]] = []
        self._run(keep_steps)

    def _run(self, keep_steps: bool) -> None:
        for step in self.replay.steps():
            self.computed_tokens += step.scheduled_tokens
            ledger = self._measure(step.duration_ns)
            if keep_steps:
                ledger |= self.ledger.read_idle()
                self.steps.append(vars(step) | {f"{name}_bytes": ledger[name] for name in ledger})

    def _rest(self, duration_ns: int) -> None:
        """Rest counts only if a step follows it. Requests that are turned away bring none."""
        self.resting.append((self._read(), duration_ns))

    def _read(self) -> dict[str, int]:
        return self.ledger.read() | {"host": self.copier.resident_bytes() if self.copier else 0}

    def _measure(self, duration_ns: int) -> dict[str, int]:
        """Counts a step, and the rest before it. Returns the step's ledger."""
        level = self._read()
        for sizes, duration in (*self.resting, (level, duration_ns)):
            for name, size in sizes.items():
                self.peak[name] = max(self.peak[name], size)
                self.byte_ns[name] += size * duration
        self.resting.clear()
        return {name: level[name] for name in COLUMNS}

    def _offload(self, copier: Copier) -> dict[str, Any]:
        return {
            "hit_tokens": sum(outcome.host_hit_tokens for outcome in self.replay.outcomes),
            "stored_bytes": copier.stored_bytes,
            "loaded_bytes": copier.loaded_bytes,
            "evicted_bytes": copier.stored_bytes - copier.resident_bytes(),
            "capacity_bytes": copier.capacity_bytes(),
            "resident_bytes": {
                "mean": self.byte_ns["host"] / self.replay.busy_until,
                "peak": self.peak["host"],
            },
            "load_ms": copier.load_ns / 1e6,
        }

    def summary(self) -> dict[str, Any]:
        replay = self.replay
        statuses = Counter(outcome.status for outcome in replay.outcomes)
        served = [outcome for outcome in replay.outcomes if outcome.status != "rejected"]
        plan = replay.scheduler.kv_cache_config
        return {
            "pool": {
                "blocks": plan.num_blocks,
                "block_bytes": self.ledger.block_bytes,
                "groups": len(plan.kv_cache_groups),
            },
            "requests": {name: statuses[name] for name in ("finished", "truncated", "rejected")},
            "steps": replay.step_count,
            "simulated_ns": replay.busy_until,
            "tokens": {
                "prompt": sum(replay.jobs[outcome.request].prompt for outcome in served),
                "output": sum(outcome.output_tokens for outcome in served),
                "hit": sum(outcome.hit_tokens for outcome in served),
                "computed": self.computed_tokens,
            },
            "preemptions": {"total": replay.preemptions},
            "ledger": {
                "peak": {f"{name}_bytes": self.peak[name] for name in COLUMNS},
                "mean": {
                    f"{name}_bytes": self.byte_ns[name] / replay.busy_until for name in COLUMNS
                },
            },
        } | ({"offload": self._offload(self.copier)} if self.copier else {})

    def write(self, folder: Path) -> None:
        (folder / "summary.json").write_text(json.dumps(self.summary(), indent=1) + "\n")
        requests = [asdict(outcome) for outcome in self.replay.outcomes]
        if not self.copier:
            for row in requests:
                del row["host_hit_tokens"]
        write_table(folder / "requests.csv.gz", requests)
        if self.steps:
            write_table(folder / "steps.csv.gz", self.steps)


def main() -> None:
    options = parse_command(__doc__)
    for case in options.cases:
        recording = Recording(case, keep_steps=not options.no_steps)
        recording.write(case)
        replay = recording.replay
        print(f"{case.name}: {replay.step_count} steps, {replay.preemptions} preemptions")


if __name__ == "__main__":
    main()
