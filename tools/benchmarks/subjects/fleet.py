"""Eviction policies, the host tier and replicas, on the Mooncake hour."""

from collections.abc import Iterator

from benchmarks.harness import Bench, aisimulate
from benchmarks.table import Row, ratio

CACHES = (
    *(f"--eviction={name}" for name in ("fifo", "lfu", "slru", "belady")),
    "--kv-offloading-size=512",
)
ROUTERS = ("dynamo", "sglang")


def measure(bench: Bench) -> Iterator[Row]:
    peer, ours = bench.bests(aisimulate(bench.mooncake, replicas=8), bench.hour("--replicas=8"))
    yield ratio("8 replicas: aisimulate / kvsim", peer, ours, at_least=40)

    default, *times = bench.bests(bench.hour(), *map(bench.hour, CACHES))
    for flag, seconds in zip(CACHES, times, strict=True):
        yield ratio(f"`{flag}` / the default", seconds, default, at_most=3)

    round_robin, *times = bench.bests(
        *(bench.hour("--replicas=64", "--router", name) for name in ("round-robin", *ROUTERS))
    )
    for name, seconds in zip(ROUTERS, times, strict=True):
        yield ratio(
            f"64 replicas: `--router={name}` / round robin", seconds, round_robin, at_most=3
        )
