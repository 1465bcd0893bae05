"""Gives SGLang the requests and the engine of a kvsim run, and compares the two step by step.

Until they part, both plan the same steps. So SGLang takes its send times and step times from the
run. It serves a tiny model with the run's kinds of pool, since its scheduler counts only slots.
"""

import functools
import itertools
import json
import tempfile
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kvsim import _core, departure
from kvsim.recording import NoProgressError, Step
from kvsim.results import RunResult
from kvsim.sglang.process import in_own_process
from kvsim.sglang.replay import Job, Replay

MODELS = Path(__file__).with_name("models")
# kvsim's settings that SGLang has under another name, and those that it has under the same.
RENAMED = {
    "block-size": "page-size",
    "max-model-len": "context-length",
    "max-num-seqs": "max-running-requests",
    "eviction": "radix-eviction-policy",
}
SAME = (
    "schedule-conservativeness max-prefill-tokens prefill-max-requests prefill-decode-interval "
    "max-queued-requests enable-priority-scheduling schedule-low-priority-values-first "
    "priority-scheduling-preemption-threshold disable-priority-preemption "
    "enable-hierarchical-cache hicache-write-policy mamba-track-interval "
    "hybrid-cache-checkpoints-level mamba-radix-cache-strategy"
)
# The recorder's copies end at once, so kvsim's must too.
INSTANT_BANDWIDTH = 10**15


class DepartureError(Exception):
    pass


def _model(run: RunResult) -> dict[str, Any]:
    pools = run.summary["pools"]
    if "window" in pools and "state" in pools:
        raise _core.Error("--with-sglang cannot run a model with both windows and states")
    name = "sliding" if "window" in pools else "state" if "state" in pools else "full"
    config: dict[str, Any] = json.loads((MODELS / name / "config.json").read_text())
    config["max_position_embeddings"] = run.summary["pool"]["max_model_len"]
    config["vocab_size"] += 4 * run.summary["requests"]["total"]
    return config | (
        {"sliding_window": run._answer.window_reach() + 1} if name == "sliding" else {}
    )


def _flags(run: RunResult) -> list[str]:
    settings, pools = run.summary["settings"], run.summary["pools"]
    flags = {name: settings.get(name) for name in SAME.split()}
    flags |= {theirs: settings[ours] for ours, theirs in RENAMED.items()}
    tokens, is_chunked = pools["full"]["slots"], settings["enable-chunked-prefill"]
    flags |= {
        "max-total-tokens": tokens,
        "chunked-prefill-size": settings["max-num-batched-tokens"] if is_chunked else -1,
        "schedule-policy": settings["scheduling-policy"],
        "retraction-policy": "priority" if settings["victim"] == "priority" else "length",
        "enable-mixed-chunk": settings["batching"] == "mixed",
        "disable-radix-cache": not settings["enable-prefix-caching"],
        "disable-overlap-schedule": not settings["async-scheduling"],
    }
    if settings["scheduling-policy"] == "priority":
        flags["schedule-policy"] = "fcfs"
        if not flags["enable-priority-scheduling"]:
            flags["enable-priority-scheduling"] = flags["disable-priority-preemption"] = True
            flags["schedule-low-priority-values-first"] = True
    if "window" in pools:  # SGLang rounds the product down
        flags["swa-full-tokens-ratio"] = min((pools["window"]["slots"] + 0.5) / tokens, 1)
    if "state" in pools:
        flags["max-mamba-cache-size"] = pools["state"]["slots"]
    if host_slots := pools["full"]["host_slots"]:
        if settings["kv-offloading-bandwidth"] < INSTANT_BANDWIDTH:
            raise _core.Error(
                "--with-sglang cannot time HiCache's copies; set kv-offloading-bandwidth=1000TB"
            )
        is_sized = settings["hicache-size"] or settings["kv-offloading-size"]
        flags["enable-hierarchical-cache"] = True
        flags["hicache-ratio"] = (
            (host_slots - 0.5) / tokens if is_sized else settings["hicache-ratio"]
        )
    given = {
        name: value for name, value in flags.items() if value is not None and value is not False
    }
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


def _runs(run: RunResult, request: int) -> Iterator[tuple[Hashable, int]]:
    for name, tokens in itertools.groupby(run._answer.shared_tokens(request)):
        yield name, len(list(tokens))


def _jobs(run: RunResult) -> list[Job]:
    names = ("arrival_ns", "prompt_tokens", "priority")
    rows = zip(*(run.requests[name].tolist() for name in names), strict=True)
    jobs = []
    for i, (sent, prompt, priority) in enumerate(rows):
        output, cap = run._answer.output_and_cap(i)
        runs = functools.partial(_runs, run, i)
        jobs.append(
            Job(runs, cap, arrival_ns=sent, prompt=prompt, output=output, priority=priority)
        )
    return jobs


def _compare(run: RunResult, model: Path, flags: list[str]) -> str | None:
    steps, durations = run.summary["steps"], iter(run.steps["duration_ns"].tolist())
    ignore_eos = run.summary["settings"]["ignore-eos"]
    replay = Replay(_jobs(run), lambda *_: next(durations, 0), ignore_eos)

    def check(step: Step) -> None:
        where = f"SGLang departs from kvsim at step {step.step}"
        if step.step == steps:
            raise DepartureError(f"{where}, when kvsim has ended")
        allocated = sum(
            pool.allocated * run.summary["pools"][name]["slot_bytes"]
            for name, pool in replay.engine.pools().items()
        )
        theirs = asdict(step) | {"allocated_bytes": allocated}
        if found := departure.differences("SGLang", theirs, run.steps, step.step):
            raise DepartureError(f"{where}, {step.start_ns / 1e9:.3f} s in: {found}.")

    try:
        replay.run(model, flags, check)
    except (DepartureError, NoProgressError) as error:
        return str(error)
    if replay.step_count < steps:
        return f"SGLang departs from kvsim at step {replay.step_count}, when SGLang has ended"
    return departure.in_requests("SGLang", replay.outcomes, run)


def first_departure(run: RunResult) -> str | None:
    with tempfile.TemporaryDirectory() as model:
        Path(model, "config.json").write_text(json.dumps(_model(run)))
        try:
            return in_own_process(functools.partial(_compare, run, Path(model), _flags(run)))
        except ChildProcessError as error:
            raise _core.Error(f"SGLang fails with these settings: {error}") from error
