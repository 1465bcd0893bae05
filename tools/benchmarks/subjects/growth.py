"""How cost grows with the turns of a session, the size of a fleet and the kinds of layer."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, Timer, Word, engine, kvsim
from benchmarks.table import Row, ratio

TraceRow = dict[str, object]
Shape = Callable[[int], Iterable[TraceRow]]

LLAMA = ("--model", "llama-3.1-8b", "--gpu", "h100", "--block-size", 16)
COMMANDS: dict[str, tuple[Word, ...]] = {
    "`curve`": ("curve", "--block-size", 16),
    "`curve` of `fifo`": ("curve", "--block-size", 16, "--eviction", "fifo"),
    "`belady`": ("run", *LLAMA, "--eviction", "belady"),
    "`lfu`": ("run", *LLAMA, "--eviction", "lfu"),
    "gemma-3-27b": ("run", "--model", "gemma-3-27b", "--gpu", "h200", "--block-size", 16),
    "qwen3.5-27b": ("run", "--model", "qwen3.5-27b", "--gpu", "h200"),
}


def row(milliseconds: int, prompt: int, output: int = 8, **more: object) -> TraceRow:
    return {"timestamp": milliseconds, "input_length": prompt, "output_length": output, **more}


def deep(turns: int) -> Iterator[TraceRow]:
    """Four sessions, whose turns each repeat the prompt and the output of the one before."""
    for turn in range(turns):
        yield from (row(500 * turn, 100 + 12 * turn, session_id=session) for session in range(4))


def branching(turns: int) -> Iterator[TraceRow]:
    """One session, and beside each of its turns a side turn from any earlier one."""
    draw = random.Random(0)
    for turn in range(turns):
        yield row(500 * turn, 100 + 12 * turn, chat_id=turn, parent_chat_id=turn - 1)
        fork = draw.randint(0, turn)
        yield row(500 * turn + 250, 190 + 12 * fork, chat_id=turns + turn, parent_chat_id=fork)


def identical(turns: int) -> Iterator[TraceRow]:
    return (row(125 * turn, 2048, 40, hash_ids=[1, 2, 3, 4]) for turn in range(4 * turns))


def write(path: Path, rows: Iterable[TraceRow]) -> Path:
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def by_turns(bench: Bench, name: str, shape: Shape) -> Iterator[Row]:
    """Gives the command that grows most."""
    traces = [
        write(bench.scratch / f"{name}{turns}.jsonl", shape(turns)) for turns in (10**4, 1000)
    ]
    times, memory = [], []
    for label, command in COMMANDS.items():
        measure = f"{name.capitalize()} turns, 10,000 / 1,000: {label}"
        long, short = bench.bests(*(kvsim(*command, trace) for trace in traces))
        times.append(ratio(f"{measure}, time", long, short, at_most=13))
        long, short = (bench.peak_mib(*command, trace) for trace in traces)
        memory.append(Row(f"{measure}, memory", long / short, "x", at_most=13))
    yield from (max(rows, key=lambda each: each.figure) for rows in (times, memory))


def by_replicas(bench: Bench) -> Iterator[Row]:
    week = write(bench.scratch / "week.jsonl", (row(50_000 * i, 500, 100) for i in range(12_000)))
    fleet = (*engine(), "--replicas", 1024)
    timeline = ("--timeline-out", bench.scratch / "timeline.csv")
    for name, trace in (("a week", week), ("the hour", bench.mooncake)):
        plain, drawn = bench.bests(
            kvsim("run", trace, *fleet), kvsim("run", trace, *fleet, *timeline)
        )
        yield ratio(f"1,024 replicas, {name}: `--timeline-out` / none", drawn, plain, at_most=2)

    round_robin, dynamo = bench.bests(
        *(
            bench.hour("--replicas=1024", "--rate-scale=300", "--router", router)
            for router in ("round-robin", "dynamo")
        )
    )
    yield ratio("1,024 replicas: `--router=dynamo` / round robin", dynamo, round_robin, at_most=3)


def by_backlog(bench: Bench) -> Iterator[Row]:
    """Requests with a common prefix, which come faster than a link can hand them on."""
    slow_link = (
        "--step-time",
        "fixed:20,10",
        "--prefill-replicas=1",
        "--kv-transfer-bandwidth=1GB",
    )

    def run(count: int) -> Timer:
        rows = (row(2 * i, 600, 100, hash_ids=[i % 7, 7 + i]) for i in range(count))
        trace = write(bench.scratch / f"backlog-{count}.jsonl", rows)
        return kvsim("run", trace, "--model", "gpt-oss-20b", *slow_link)

    many, few = bench.bests(run(30_000), run(3000))
    yield ratio("A backlog of transfers, 30,000 / 3,000: gpt-oss-20b", many, few, at_most=13)


def by_model(bench: Bench) -> Iterator[Row]:
    models: dict[str, tuple[Word, ...]] = {
        "llama-3.1-8b": (),
        "gemma-3-27b": (),
        "qwen3.5-27b": (),
        "deepseek-v4-flash": (),
        "gemma-3-27b at block 1": ("--block-size", 1),
    }
    full, gemma, qwen, deepseek, by_token = bench.bests(
        *(
            kvsim("run", bench.mooncake, "--model", name.split()[0], "--gpu=h200", "-tp", 4, *flags)
            for name, flags in models.items()
        )
    )
    yield ratio("gemma-3-27b / llama-3.1-8b", gemma, full, at_most=3)
    yield ratio("qwen3.5-27b / llama-3.1-8b", qwen, full, at_most=4)
    yield ratio("deepseek-v4-flash / llama-3.1-8b", deepseek, full, at_most=4)
    yield ratio("gemma-3-27b: block 1 / block 64", by_token, gemma, at_most=2)


def measure(bench: Bench) -> Iterator[Row]:
    for shape in (deep, branching, identical):
        yield from by_turns(bench, shape.__name__, shape)
    yield from by_replicas(bench)
    yield from by_backlog(bench)
    yield from by_model(bench)
