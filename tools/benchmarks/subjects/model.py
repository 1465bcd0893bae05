"""Sizing, and the roofline clock."""

from collections.abc import Iterator

from benchmarks.harness import POOL_TOKENS, Bench, aisimulate, kvsim
from benchmarks.table import Row, ratio


def measure(bench: Bench) -> Iterator[Row]:
    deployment = ("--model", "llama-3.1-8b", "--gpu", "h100", "--block-size", 16)
    pool = ("--num-gpu-blocks-override", POOL_TOKENS // 16 + 1, "--max-num-seqs", 256)
    size, roofline, peer = bench.bests(
        kvsim("size", *deployment, "--tokens", "2048,8192", "--batch", "1,16"),
        kvsim("run", bench.mooncake, *deployment, *pool, "--max-num-batched-tokens", 8192),
        aisimulate(bench.mooncake),
    )
    yield Row("`kvsim size`", size * 1000, " ms", at_most=10)
    yield ratio("Mooncake hour: aisimulate / kvsim on `roofline`", peer, roofline, at_least=70)
