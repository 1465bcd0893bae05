"""The memory that a week of production takes."""

import itertools
from collections.abc import Iterator

from benchmarks.harness import Bench
from benchmarks.subjects.traces import azure_requests, date, write
from benchmarks.table import Row

SECONDS = 600_000
PER_SECOND = (40, 50, 60)  # in turn


def rows(bench: Bench) -> Iterator[str]:
    """Azure's lengths on a clock of whole seconds, so that the arrivals have to be spread."""
    requests = azure_requests(bench)
    for second, count in zip(range(SECONDS), itertools.cycle(PER_SECOND)):
        time = f"{date(second):%F %T}"
        yield from (f"{time},{p},{o}\n" for _, p, o in itertools.islice(requests, count))


def measure(bench: Bench) -> Iterator[Row]:
    header = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
    week = write(bench.scratch / "week.csv", [header], rows(bench))
    peak = bench.peak_mib("run", week, "--model", "llama-3.1-8b", "--gpu", "h100", "--replicas", 8)
    week.unlink()
    yield Row("A week, 30,000,000 CSV rows: peak memory", peak, " MiB", at_most=2048)
