"""One engine on a production trace, against aisimulate and against itself."""

from collections.abc import Iterator

from benchmarks.harness import POOL_TOKENS, ROOT, Bench, Timer, aisimulate, engine, kvsim
from benchmarks.table import Row, ratio


def against_the_peer(bench: Bench) -> Iterator[Row]:
    azure = bench.data / "traces/azure/AzureLLMInferenceTrace_conv.csv"
    synthetic = bench.mooncake.with_name("synthetic_trace.jsonl")
    for name, trace, block_size, pool_tokens, target in (
        ("Mooncake hour, block 16", bench.mooncake, 16, POOL_TOKENS, 130),
        ("Mooncake hour, block 64", bench.mooncake, 64, POOL_TOKENS, 85),
        ("Mooncake's synthetic trace, block 16", synthetic, 16, POOL_TOKENS, 80),
        ("Azure conversations, block 16", azure, 16, 131_072, 50),
    ):
        peer, ours = bench.bests(
            aisimulate(trace, block_size, pool_tokens),
            kvsim("run", trace, *engine(block_size, pool_tokens)),
        )
        yield ratio(f"{name}: aisimulate / kvsim", peer, ours, at_least=target)


def by_block_count(bench: Bench) -> Iterator[Row]:
    usual, small_blocks, large_pool = bench.bests(
        bench.hour(),
        kvsim("run", bench.mooncake, *engine(block_size=1)),
        kvsim("run", bench.mooncake, *engine(pool_tokens=64 * POOL_TOKENS)),
    )
    yield ratio("Block 1 / block 16", small_blocks, usual, at_most=1.4)
    yield ratio("A pool 64 times as large / the usual pool", large_pool, usual, at_most=1.4)


def by_layout(bench: Bench) -> Iterator[Row]:
    def run(layout: str, blocks: int) -> Timer:
        return kvsim(
            *("run", bench.mooncake, "--model", ROOT / f"tests/recordings/layouts/{layout}.json"),
            *("--step-time", "linear:5000000,10000,20", "--max-model-len", 131_072),
            *("--block-size", 16, "--max-num-seqs", 256, "--num-gpu-blocks-override", blocks),
        )

    full, gpt_oss, gemma = bench.bests(
        run("full", 32_768), run("alternating", 24_576), run("gemma-3-27b", 40_000)
    )
    yield ratio("gpt-oss's layers / full attention", gpt_oss, full, at_most=2.2)
    yield ratio("Gemma 3's layers / full attention", gemma, full, at_most=7)


def measure(bench: Bench) -> Iterator[Row]:
    yield from against_the_peer(bench)
    peak = bench.peak_mib("run", bench.mooncake, *engine())
    yield Row("Mooncake hour: peak memory", peak, " MiB", at_most=40)
    yield from by_block_count(bench)
    yield from by_layout(bench)
