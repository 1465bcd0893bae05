"""`size --engine sglang` gives the pools that the sizing code of SGLang 1.0.1 gave."""

import pytest


def size(kvsim, flags):
    return kvsim.json("size", "--engine", "sglang", "--async-scheduling", "--model", *flags.split())


@pytest.mark.parametrize(
    ("flags", "fraction", "tokens", "windows", "states", "running"),
    [
        ("llama-3.1-8b --gpu rtx-4090", 0.691, 10_611, None, None, 2048),
        ("llama-3.1-8b --gpu a100-40gb", 0.816, 141_449, None, None, 2048),
        ("llama-3.1-8b --gpu l40s", 0.836, 181_545, None, None, 2048),
        ("llama-3.1-8b --gpu h100", 0.829, 415_264, None, None, 2048),
        ("llama-3.1-8b --gpu h100 --mem-fraction-static 0.85", 0.85, 428_887, None, None, 2048),
        ("llama-3.1-8b --gpu h200", 0.903, 911_625, None, None, 3561),
        ("llama-3.1-8b --gpu b200 --attention-backend triton", 0.853, 1_123_741, None, None, 4096),
        ("qwen3-32b-fp8 --gpu h100", 0.829, 137_986, None, None, 2048),
        ("gpt-oss-20b --gpu h100", 0.829, 1_282_766, 1_026_212, None, 4096),
        ("qwen3.5-27b --gpu h200", 0.835, 568_820, None, 216, 43),
    ],
)
def test_the_default_pools(kvsim, flags, fraction, tokens, windows, states, running):
    result = size(kvsim, flags)
    keys = ("token_capacity", "window_tokens", "state_slots", "max_running_requests")

    assert round(result["settings"]["mem-fraction-static"], 3) == fraction
    assert [result["pool"][key] for key in keys] == [tokens, windows, states, running]


def test_an_l4_has_no_room_for_llama(kvsim):
    flags = ("--engine", "sglang", "--model", "llama-3.1-8b", "--gpu", "l4")
    assert "--mem-fraction-static" in kvsim.error("size", *flags)


@pytest.mark.parametrize(
    ("flags", "page"),
    [("llama-3.1-8b", 1), ("llama-3.1-8b --gpu b200", 64), ("deepseek-v3.2", 64)],
)
def test_the_back_end_sets_the_page(kvsim, flags, page):
    assert size(kvsim, flags)["pool"]["block_size"] == page


def test_max_total_tokens_counts_tokens_beside_the_other_pools(kvsim):
    hybrid = size(kvsim, "qwen3-next-80b-a3b --max-total-tokens 100000 --max-mamba-cache-size 50")
    windows = size(kvsim, "gpt-oss-20b --max-total-tokens 100000")["pool"]

    state = 36 * (2 * 3 * 8192 + 4 * 32 * 128 * 128)  # float32, where vLLM has 16 bits
    assert hybrid["pool"]["bytes"] == 100_000 * 24_576 + 50 * state
    assert hybrid["pool"]["max_running_requests"] == 50 // 5
    assert windows["bytes"] == (100_000 + 80_000) * 24_576


def test_the_pool_that_runs_out_first_decides_how_many_fit(kvsim):
    flags = "gpt-oss-20b --max-total-tokens 100000 --tokens 1000 --swa-full-tokens-ratio"

    assert size(kvsim, flags + " 0.8")["rows"][0]["paged_sequences"] == 100
    assert size(kvsim, flags + " 0.01")["rows"][0]["paged_sequences"] == 1000 // 128


def test_data_parallel_attention_shares_the_tensor_parallel_gpus(kvsim):
    command = "sglang serve --model-path deepseek-v3 --tp 8 --dp 8 --enable-dp-attention"
    result = kvsim.json("size", "--gpu", "h200", "--serve", command)

    assert result["deployment"]["gpus"] == 8
    assert result["settings"]["max-num-batched-tokens"] == 8192 // 8
