"""Records what SGLang does with each CASE, beside the case's `args` file."""

import argparse
import functools
import gc
import itertools
import json
import shlex
import sys
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kvsim.clients import request_fields
from kvsim.recording import (
    Step,
    linear_clock,
    parse_command,
    read_args,
    read_rows,
    write_table,
)
from kvsim.sglang.process import in_own_process
from kvsim.sglang.replay import Job, Replay


def parse_flags(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="args")
    add = parser.add_argument
    add("trace")
    add("--model", required=True, help="a folder with a config.json")
    add("--step-time", required=True, help="linear:BASE_NS,TOKEN_NS,CONTEXT_NS")
    add("--serve", required=True, help="'sglang serve FLAGS', for SGLang's own parser")
    add("--trace-block-size", type=int, default=512)
    add("--max-tokens", help="the clients' cap: a number, or exact")
    add("--ignore-eos", action="store_true")
    add("--engine", choices=["sglang"], help="for kvsim alone")
    flags = parser.parse_args(words)
    if flags.ignore_eos and flags.max_tokens != "exact":
        parser.error("--ignore-eos needs --max-tokens exact")
    if not flags.step_time.startswith("linear:") or not flags.serve.startswith("sglang serve "):
        parser.error("expected --step-time linear:... and --serve 'sglang serve ...'")
    if "--max-total-tokens" not in flags.serve:
        parser.error("--serve needs --max-total-tokens, or the pool follows this machine's memory")
    return flags


def shared_runs(row: dict[str, Any], tokens_per_id: int) -> Iterator[tuple[Hashable, int]]:
    if spans := row.get("spans"):
        bounds = itertools.pairwise([0, *spans[1::2]])
        for span, (begin, end) in zip(spans[::2], bounds, strict=True):
            yield ("span", span), end - begin
        return
    size = row.get("trace_block_size", tokens_per_id)
    for index, block in enumerate(row.get("hash_ids", ())):
        yield ("block", block), min(size, row["input_length"] - index * size)


def job_of(row: dict[str, Any], flags: argparse.Namespace) -> Job:
    cap = row.get("max_tokens", flags.max_tokens)
    return Job(
        shared_runs=functools.partial(shared_runs, row, flags.trace_block_size),
        max_tokens=row["output_length"] if cap == "exact" else cap and int(cap),
        **request_fields(row),
    )


class Recording:
    def __init__(self, case: Path) -> None:
        flags = parse_flags(read_args(case))
        jobs = [job_of(row, flags) for row in read_rows(case / flags.trace)]
        self.replay = Replay(jobs, linear_clock(flags.step_time), flags.ignore_eos)
        self.steps: list[dict[str, int]] = []
        self.replay.run((case / flags.model).resolve(), shlex.split(flags.serve)[2:], self._measure)
        if "state" in self.replay.engine.pools() and "--max-mamba-cache-size" not in flags.serve:
            raise ValueError("a model with state layers needs --max-mamba-cache-size in --serve")

    def _measure(self, step: Step) -> None:
        row, pools = asdict(step), self.replay.engine.pools()
        for state in ("allocated", "cached", "free"):
            row[f"{state}_bytes"] = sum(getattr(p, state) * p.slot_bytes for p in pools.values())
            if len(pools) > 1:
                row |= {f"{name}_{state}": getattr(pool, state) for name, pool in pools.items()}
        self.steps.append(row)

    def summary(self) -> dict[str, Any]:
        replay, served = self.replay, self.replay.clients.served()
        byte_ns = sum(step["allocated_bytes"] * step["duration_ns"] for step in self.steps)
        return {
            "sglang": version("sglang"),
            "pools": {
                name: {"slots": p.allocated + p.cached + p.free, "slot_bytes": p.slot_bytes}
                for name, p in replay.engine.pools().items()
            },
            "max_running_requests": replay.engine.max_running_requests,
            "requests": replay.clients.statuses(),
            "steps": len(self.steps),
            "simulated_ns": replay.busy_until,
            "tokens": {
                **replay.clients.tokens(),
                "computed": sum(step["scheduled_tokens"] for step in self.steps),
            },
            "offload": {"hit_tokens": sum(outcome.host_hit_tokens for outcome in served)},
            "preemptions": {"total": replay.preemptions},
            "ledger": {
                "peak": {"allocated_bytes": max(step["allocated_bytes"] for step in self.steps)},
                "mean": {"allocated_bytes": byte_ns / replay.busy_until},
            },
        }


def record(case: Path, keep_steps: bool) -> str:
    recording = Recording(case)
    (case / "summary.json").write_text(json.dumps(recording.summary(), indent=1) + "\n")
    write_table(case / "requests.csv.gz", [asdict(row) for row in recording.replay.outcomes])
    if keep_steps:
        write_table(case / "steps.csv.gz", recording.steps)
    return f"{len(recording.steps)} steps, {recording.replay.preemptions} retractions"


def main() -> None:
    options, failed = parse_command(__doc__), False
    gc.freeze()  # so that no fork walks, and so copies, all that has been imported
    for case in options.cases:
        try:
            result = in_own_process(functools.partial(record, case, not options.no_steps))
        except ChildProcessError as error:
            result, failed = f"failed: {error}", True
        print(f"{case.name}: {result}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
