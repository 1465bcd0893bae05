"""What the ledger of misses and the record of holders cost, on the Mooncake hour."""

from collections.abc import Iterator

from benchmarks.harness import Bench
from benchmarks.table import Row, ratio


def measure(bench: Bench) -> Iterator[Row]:
    without, default, holders = bench.bests(
        bench.hour("--no-misses"), bench.hour(), bench.hour("--holders")
    )
    yield ratio("the default / `--no-misses`", default, without, at_most=1.1)
    yield ratio("`--holders` / the default", holders, default, at_most=5)
