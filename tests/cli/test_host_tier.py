"""--kv-offloading-size from the command line. The rules are tested in tests/host_tier."""

import csv
import io

import pytest

MIB = 2**20
# A block of 16 tokens is 1 MiB. The pool holds 64 tokens, and the link loads a block in 1 ms.
SMALL = [
    *("--layers", 16, "--kv-heads", 8, "--head-dim", 128, "--num-gpu-blocks-override", 5),
    *("--step-time", "linear:10000000,1000000,0", "--trace-block-size", 16, "--block-size", 16),
    *("--kv-offloading-size", 1, "--kv-offloading-bandwidth", 1000 * MIB),
]
EVICTED_AND_BACK = [(40, 1, 0, [1, 2, 3]), (60, 1, 1000, [4, 5, 6, 7]), (40, 1, 2000, [1, 2, 3])]


def test_the_hosts_ledger(kvsim):
    trace = kvsim.trace(*EVICTED_AND_BACK)
    run = kvsim.json("run", trace, *SMALL)
    resident = run["offload"].pop("resident_bytes")
    assert run["offload"] == {
        "hit_tokens": 32,
        "stored_bytes": 5 * MIB,
        "loaded_bytes": 2 * MIB,
        "evicted_bytes": 0,
        "capacity_bytes": 1024 * MIB,
        "load_ms": 2,
        "prefill_saved_ms": 32,
    }
    assert resident["peak"] == 5 * MIB
    assert run["tokens"]["hit"] == 0
    assert run["prefix"]["hit_rate"] == pytest.approx(32 / 140)
    assert "CPU offload" in kvsim("run", trace, *SMALL).stdout

    timeline = csv.DictReader(io.StringIO(kvsim("run", trace, *SMALL, "--timeline-out=-").stdout))
    assert [int(row["peak_host_bytes"]) // MIB for row in timeline] == [2, 5, 5]


@pytest.mark.parametrize(
    ("model", "gpus", "capacity"),
    [
        ("llama-3.1-70b", 1, 204 * 5 * MIB),
        ("llama-3.1-70b", 4, 204 * 5 * MIB // 4),  # each GPU has a quarter of each block
        ("deepseek-v3", 8, 953 * 1124352),  # one copy for all GPUs, padded to 275 pages
    ],
)
def test_capacity_is_counted_as_vllm_does(kvsim, model, gpus, capacity):
    flags = ("--model", model, "--tensor-parallel-size", gpus, "--num-gpu-blocks-override", 100)
    run = kvsim.json(
        "run", kvsim.trace((8, 1)), *flags, "--kv-offloading-size", 1, "--block-size", 16
    )
    assert run["offload"]["capacity_bytes"] == capacity


def test_a_model_with_recurrent_state_loads_its_state_too(kvsim):
    trace = kvsim.trace(
        (1024, 1, 0, [1, 2]), (3584, 1, 5000, [*range(3, 10)]), (1024, 1, 9000, [1, 2])
    )
    flags = ("--model", "qwen3.5-27b", "--num-gpu-blocks-override", 15, "--max-model-len", 4000)
    flags += ("--kv-offloading-size", 8)
    run = kvsim.json("run", trace, *flags)
    # One block of attention, and a state for each of three groups.
    assert run["offload"]["hit_tokens"] == 832
    assert run["offload"]["loaded_bytes"] == (1 + 3) * run["pool"]["block_bytes"]
    assert "needs prefix caching" in kvsim.error("run", trace, "--no-enable-prefix-caching", *flags)
