"""SGLang's scheduler, at its own page size, against vLLM's on the Mooncake hour."""

from collections.abc import Iterator

from benchmarks.harness import Bench, kvsim
from benchmarks.table import Row, ratio

LIMITS = {"llama-3.1-8b": 1.5, "gpt-oss-20b": 4, "qwen3.5-27b": 4}


def measure(bench: Bench) -> Iterator[Row]:
    for model, limit in LIMITS.items():
        run = ("run", bench.mooncake, "--model", model, "--gpu=b200", "--step-time=fixed:50,10")
        vllm, sglang = bench.bests(kvsim(*run), kvsim(*run, "--engine=sglang"))
        yield ratio(f"SGLang / vLLM on {model}", sglang, vllm, at_most=limit)
