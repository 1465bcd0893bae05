"""What each side of a disaggregated deployment is said to have done."""

import pytest

LLAMA = ["--model", "llama-3.1-8b", "--gpu", "h100"]
SPLIT = [*LLAMA, "--prefill-replicas", 1]
# 4 bytes a token, and 10 ms a step.
TINY = ["--layers", 1, "--kv-heads", 1, "--head-dim", 1, "--step-time", "linear:10000000,0,0"]
TINY += ["--block-size", 16, "--prefill-replicas", 1]


def test_a_preemption_belongs_to_the_side_that_ran_out(kvsim):
    pools = ["--num-gpu-blocks-override", 6, "--prefill.num-gpu-blocks-override", 100]
    command = ["run", kvsim.trace((16, 48), (16, 48)), *TINY, *pools, "--max-model-len", 64]
    run = kvsim.json(*command)
    total = run["preemptions"]["total"]
    assert total > 0
    for prefill, decode in ((run["prefill"], run["decode"]), run["replicas"]):
        assert not any(prefill["preemptions"].values())
        assert decode["preemptions"]["total"] == total
    assert "Memory ran out on 1 replica:" in " ".join(kvsim(*command).stdout.split())


def test_hits_are_the_prefill_sides_and_outputs_the_decode_sides(kvsim):
    trace = kvsim.trace((1024, 3, 0, [1, 2]), (1024, 5, 9000, [1, 3]))
    command = ["run", trace, *TINY, "--no-enable-prefix-caching", "--prefill.enable-prefix-caching"]
    run = kvsim.json(*command)
    counts = [
        [side["tokens"][name] for name in ("prompt", "hit", "output")]
        for side in (run, run["prefill"], run["decode"])
    ]
    assert counts == [[2048, 512, 8], [2048, 512, 0], [0, 0, 8]]
    assert run["decode"]["prefix"]["hit_rate"] is None
    assert "25.0% of prompt tokens hit" in kvsim(*command).stdout


def test_an_output_that_only_the_decode_side_has_is_on_another_replica(kvsim):
    turn = {"session_id": "a", "output_length": 33}
    trace = kvsim.trace({**turn, "input_length": 32}, {**turn, "input_length": 80})
    run = kvsim.json("run", trace, *TINY)
    misses = run["prefix"]["misses"]
    assert (run["tokens"]["hit"], misses["other_replica"], misses["not_ready"]) == (32, 32, 0)
    assert run["prefix"]["cure"] is None


def test_blocks_held_while_no_step_runs_are_reported(kvsim):
    # Each side holds the prompt's 640 bytes for the 10 s of its transfer.
    command = ["run", kvsim.trace((160, 1)), *TINY, "--kv-transfer-bandwidth", 64]
    run = kvsim.json(*command)
    for side in (run["prefill"]["ledger"], run["decode"]["ledger"]):
        assert side["mean"]["allocated_bytes"] == pytest.approx(640, rel=0.01)
        assert side["peak"]["reserved_bytes"] == 640
    assert run["ledger"]["peak"]["allocated_bytes"] >= 1280
    assert run["transfers"]["idle_held_bytes"] == pytest.approx(1280, rel=0.01)
    assert "on engines that run no step" in " ".join(kvsim(*command).stdout.split())


def test_a_rejection_names_the_limit_of_the_side_that_made_it(kvsim):
    limits = ["--prefill.max-model-len", 100, "--max-model-len", 50]
    run = kvsim.json("run", kvsim.trace((200, 1), (70, 1), (70, 1)), *TINY, *limits)
    assert [alert.split(" (")[0] for alert in run["alerts"][:2]] == [
        "1 of 3 requests rejected: the prompt reaches the length limit of 100 tokens",
        "2 of 3 requests rejected: the prompt reaches the length limit of 50 tokens",
    ]
    assert [run[side]["requests"]["rejected"] for side in ("prefill", "decode")] == [1, 2]


def test_an_oracle_on_the_prefill_side_is_marked(kvsim):
    trace = kvsim.trace((8, 2))
    rows = kvsim.json("compare", trace, *SPLIT, "--prefill.eviction", "lru,belady")["runs"]
    assert ["oracle" in row["marks"] for row in rows] == [False, True]
    assert any("knows the trace's future" in note for note in rows[1]["assumptions"])


def test_size_counts_both_sides(kvsim):
    flags = [*LLAMA, "--replicas", 3, "--prefill-replicas", 2, "--prefill.tensor-parallel-size", 2]
    size, run = kvsim.json("size", *flags), kvsim.json("run", kvsim.trace((8, 2)), *flags)
    assert size["deployment"]["gpus"] == run["deployment"]["gpus"] == 7
    assert size["prefill"]["pool"] == run["prefill"]["pool"]
    assert "2 replicas on 4 GPUs" in kvsim("size", *flags).stdout


def test_sides_with_different_cache_formats_are_warned_of(kvsim):
    size = kvsim.json("size", *SPLIT, "--prefill.kv-cache-dtype", "fp8")
    assert any("NixlConnector refuses" in warning for warning in size["warnings"])


@pytest.mark.parametrize(
    ("narrow", "advice"),
    [
        ("--prefill.max-num-batched-tokens 16", "add --prefill-replicas"),
        ("--max-num-seqs 1 --prefill.max-num-seqs 9", "add --replicas or --kv-transfer-bandwidth"),
        ("--kv-transfer-bandwidth 1000", "add --replicas or --kv-transfer-bandwidth"),
        (
            "--kv-transfer-bandwidth 1000 --num-gpu-blocks-override 40",
            "add --replicas or --kv-transfer-bandwidth",
        ),
        ("", None),
    ],
)
def test_a_growing_queue_is_found_on_either_side(kvsim, narrow, advice):
    trace = kvsim.trace(*((160, 10, 50 * i) for i in range(200)))
    run = kvsim.json("run", trace, *TINY, "--no-enable-prefix-caching", *narrow.split())
    assert run["queue"]["growing"] == (advice is not None)
    assert [alert.split(", or ")[-1] for alert in run["alerts"]] == ([advice] if advice else [])


def test_a_cure_names_the_prefill_sides_own_setting(kvsim):
    trace = kvsim.trace((512, 1, 0, [1]), (512, 1, 9000, [1]))
    flags = ["--prefill-replicas", 2, "--prefill.router", "round-robin"]
    cure = kvsim.json("run", trace, *LLAMA, *flags)["prefix"]["cure"]
    assert cure["setting"] == "prefill.router"
    assert "--prefill.router sglang" in cure["advice"]
