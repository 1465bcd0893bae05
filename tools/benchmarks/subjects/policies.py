"""The built-in admission policies, and shrinking a failure."""

from collections.abc import Iterator

from benchmarks.harness import POOL_TOKENS, Bench, kvsim
from benchmarks.table import Row, ratio

ADMISSIONS = (
    *("sglang", "trtllm-no-evict", "trtllm-max-utilization", "static-batch", "lightllm"),
    *("orca-max", "orca-pow2", "orca-oracle"),
)
ENGINES = ("sglang", "trtllm", "lightllm")
ORDERS = ("priority", "lpm", "lof", "dfs-weight")

SCENARIO = """
[[scenario]]
name = "hour"
trace = "{trace}"
model = "llama-3.1-8b"
step-time = "fixed:50,10"
max-num-seqs = 256
block-size = 16
num-gpu-blocks-override = {blocks}
require = ["preemptions.total == 0"]
"""


def measure(bench: Bench) -> Iterator[Row]:
    choices = [f"--admission={name}" for name in ADMISSIONS] + [f"--engine={e}" for e in ENGINES]
    choices += [f"--scheduling-policy={name}" for name in ORDERS]
    default, *times = bench.bests(bench.hour(), *map(bench.hour, choices))
    for choice, seconds in zip(choices, times, strict=True):
        yield ratio(f"`{choice}` / the default", seconds, default, at_most=4)

    scenario = bench.scratch / "preempts.toml"
    scenario.write_text(SCENARIO.format(trace=bench.mooncake, blocks=POOL_TOKENS // 16 + 1))
    (shrink,) = bench.bests(kvsim("check", scenario, "--shrink", bench.scratch, status=1))
    yield Row("Shrinking a preemption out of the Mooncake hour", shrink, " s", at_most=5)
