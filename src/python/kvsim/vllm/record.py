"""Records what vLLM does with each CASE, beside the case's `args` file."""

import argparse
import csv
import gzip
import io
import json
from collections import Counter
from pathlib import Path
from typing import Any

from kvsim.vllm.case import linear_clock, parse_flags, read_args, read_jobs, read_layers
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
        self.replay = Replay(scheduler, jobs, linear_clock(flags.step_time))
        self.ledger = Ledger(scheduler, layers, block_bytes)
        self.computed_tokens = 0
        self.peak: Counter[str] = Counter()
        self.byte_ns: Counter[str] = Counter()
        self.steps: list[dict[str, int]] = []
        self._run(keep_steps)

    def _run(self, keep_steps: bool) -> None:
        for step in self.replay.steps():
            self.computed_tokens += step.scheduled_tokens
            ledger = self.ledger.read()
            for name, size in ledger.items():
                self.peak[name] = max(self.peak[name], size)
                self.byte_ns[name] += size * step.duration_ns
            if keep_steps:
                ledger |= self.ledger.read_idle()
                self.steps.append(vars(step) | {f"{name}_bytes": ledger[name] for name in ledger})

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
        }

    def write(self, folder: Path) -> None:
        (folder / "summary.json").write_text(json.dumps(self.summary(), indent=1) + "\n")
        write_table(folder / "requests.csv.gz", [vars(outcome) for outcome in self.replay.outcomes])
        if self.steps:
            write_table(folder / "steps.csv.gz", self.steps)


def write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    path.write_bytes(gzip.compress(text.getvalue().encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/record", description=__doc__)
    parser.add_argument("cases", metavar="CASE", nargs="+", type=Path)
    parser.add_argument("--no-steps", action="store_true", help="skip steps.csv.gz (large cases)")
    options = parser.parse_args()
    for case in options.cases:
        recording = Recording(case, keep_steps=not options.no_steps)
        recording.write(case)
        replay = recording.replay
        print(f"{case.name}: {replay.step_count} steps, {replay.preemptions} preemptions")


if __name__ == "__main__":
    main()
