"""Speculation, disaggregation and data-parallel ranks, on the Mooncake hour with blocks of 64."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Timer, Word, aisimulate, engine, kvsim
from benchmarks.table import Row, ratio

BLOCK_SIZE = 64


def measure(bench: Bench) -> Iterator[Row]:
    def hour(*flags: Word) -> Timer:
        return kvsim("run", bench.mooncake, *engine(BLOCK_SIZE), *flags)

    # Both sides gain 2.5 tokens a step.
    peer, ours = bench.bests(
        aisimulate(bench.mooncake, BLOCK_SIZE, flags=["--acceptance-rates=1,0.5,0"]),
        hour("--speculative-method=mtp", "--num-speculative-tokens=3", "--acceptance-length=2.5"),
    )
    yield ratio("Three drafts: aisimulate / kvsim", peer, ours, at_least=40)

    peer, ours = bench.bests(
        aisimulate(bench.mooncake, BLOCK_SIZE, replicas=4, flags=["--prefill-replicas=4"]),
        hour("--prefill-replicas=4", "--replicas=4"),
    )
    yield ratio("4 prefill and 4 decode replicas: aisimulate / kvsim", peer, ours, at_least=50)

    replicas, ranks = bench.bests(hour("--replicas=8"), hour("--data-parallel-size=8"))
    yield ratio("8 data-parallel ranks / 8 replicas", ranks, replicas)
