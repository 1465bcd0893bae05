"""compare, fit, curve and the files of a run, on the Mooncake hour."""

from collections.abc import Iterator

from benchmarks.harness import PEERS, Bench, kvsim, output, timed
from benchmarks.table import Row, ratio

MODEL = ("--model", "llama-3.1-8b")
CLOCK = ("--step-time", "linear:5000000,10000,20", "--max-num-seqs", 256)
GRID = ("--block-size", "16,32,64,128", "--max-num-batched-tokens", "2048,4096,8192,16384")
WATERMARKS = ("--watermark", "0,0.01,0.02,0.05")
CAPACITIES = (1000, 5859, 10_000, 30_000, 50_000, 100_000, 1_000_000)
BLOCKS_PER_GIB = 16  # of 512 tokens


def outputs(bench: Bench) -> Iterator[Row]:
    flags = ("--requests-out", "--timeline-out", "--html", "--steps-out")
    writers = (bench.hour(flag, bench.scratch / "output") for flag in flags)
    plain, *writing = bench.bests(bench.hour(), *writers)
    for flag, seconds in zip(flags, writing, strict=True):
        yield ratio(f"A run with `{flag}` / without", seconds, plain)


def candidates(bench: Bench) -> Iterator[Row]:
    lists = ("--gpu", "h100,h200,b200", "-tp", "1,2", "--kv-cache-dtype", "auto,fp8")
    load = ("--rate-scale", 3, "--router", "dynamo")
    wanted = ("--find", "replicas", "--require", "latency.ttft_ms.p99 <= 10s")
    (seconds,) = bench.bests(
        kvsim("fit", bench.mooncake, *MODEL, *lists, *load, *wanted, "--jobs", 2)
    )
    name = "`fit`, twelve candidates at three times the rate, on 2 cores"
    yield Row(name, seconds, " s", at_most=15)


def measure(bench: Bench) -> Iterator[Row]:
    yield from outputs(bench)

    hour = bench.mooncake
    pool = ("--kv-cache-memory-bytes", "64GiB")
    wanted = ("--find", "num-gpu-blocks-override", "--require", "preemptions.total == 0")
    single, grid, fit = bench.bests(
        kvsim("run", hour, *MODEL, *CLOCK, *pool),
        kvsim("compare", hour, *MODEL, *CLOCK, *pool, *GRID, *WATERMARKS, "--jobs", 2),
        kvsim("fit", hour, *MODEL, *CLOCK, *wanted, "--jobs", 2, "--repeats", 0),
    )
    yield ratio("`compare`, 64 runs on 2 cores / one run", grid, single, at_most=26)
    yield ratio(
        "`fit`, the least pool with no preemption, with no repeats / one run",
        fit,
        single,
        at_most=25,
    )
    yield from candidates(bench)

    peer = (
        *(PEERS / "kvcache-simulator", "run", "--trace", hour, *MODEL, "--block-size", 512),
        *("--policies", "lru", "--no-progress", "--format", "json", "--budgets-gib"),
        ",".join(str(blocks / BLOCKS_PER_GIB) for blocks in CAPACITIES),
    )
    output(*peer)  # it compiles its core on first use
    sizes = ",".join(map(str, CAPACITIES))
    theirs, ours = bench.bests(
        timed(lambda: output(*peer)),
        kvsim("curve", hour, *MODEL, "--eviction", "lru", "--capacity-blocks", sizes),
    )
    yield ratio("kvcache-simulator / `curve`, seven LRU sizes", theirs, ours, at_least=25)
