"""Promises of the engine that only long prompts, hybrids and tight pools put to the test."""

import pytest

LLAMA = ["--model", "llama-3.1-8b", "--gpu", "h100"]


def test_skipping_steps_changes_nothing_under_a_policy_that_reserves_windows(kvsim, root):
    run = ["run", root / "traces/burst.jsonl", "--model", "gemma-3-27b", "--engine", "lightllm"]
    run += ["--kv-cache-memory-bytes", "4GiB", "--block-size", 16]
    fast, plain = kvsim.json(*run), kvsim.json(*run, "--no-fast-path")
    for part in ("steps", "tokens", "latency", "ledger", "preemptions"):
        assert fast[part] == plain[part]


def test_a_pool_of_states_serves_the_request_that_it_accepted(kvsim):
    pool = ["--model", "qwen3.5-27b", "--num-gpu-blocks-override", 36, "--cache-style", "computed"]
    run = kvsim.json("run", kvsim.trace((21094, 563)), *pool)
    # The pool holds 21,632 tokens, which becomes the length limit.
    assert (run["requests"]["truncated"], run["tokens"]["output"]) == (1, 21632 - 21094)


def test_a_length_limit_that_kvsim_chose_leaves_no_request_stuck(kvsim, root):
    pool = ["--model", "qwen3.5-27b", "--kv-cache-memory-bytes", "2GiB"]
    run = kvsim.json("run", root / "traces/mixed.jsonl", *pool, "--admission", "trtllm-no-evict")
    requests = run["requests"]
    assert requests["finished"] > 0
    assert requests["finished"] + requests["rejected"] == requests["total"]


def test_a_policy_that_reserves_room_counts_the_checkpoints_of_states(kvsim, shared):
    pool = ["--model", shared / "models/state-spaces--mamba-2.8b-hf.json"]
    pool += ["--num-gpu-blocks-override", 5, "--admission", "trtllm-no-evict"]
    run = kvsim.json("run", kvsim.trace((15818, 154), (17869, 426)), *pool)
    assert (run["requests"]["finished"], run["preemptions"]["total"]) == (2, 0)


def test_a_policy_that_ignores_the_watermark_ignores_it_when_it_loads_from_the_cpu(kvsim, root):
    run = ["run", root / "traces/chat.jsonl", "--model", "llama-3.1-8b", "--rate-scale", 4]
    run += ["--kv-cache-memory-bytes", "2GiB", "--kv-offloading-size", 16]
    run += ["--admission", "trtllm-no-evict", "--max-tokens", "exact"]
    assert kvsim.json(*run)["latency"] == kvsim.json(*run, "--watermark", 0.5)["latency"]


@pytest.mark.parametrize("clients", [1, 4])
def test_no_more_requests_run_than_there_are_clients(kvsim, root, clients):
    fleet = ["--replicas", 8, "--max-concurrency", clients]
    run = kvsim.json("run", root / "traces/chat.jsonl", *LLAMA, *fleet)
    assert run["concurrency"]["peak"] == clients
