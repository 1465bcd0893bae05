"""Mistakes that KV-cache simulators are known to make, checked from the flags to the JSON."""

import csv

import pytest

MODEL = ["--layers", 1, "--kv-heads", 1, "--head-dim", 1, "--trace-block-size", 16]
MODEL += ["--block-size", 16]
BLOCK_BYTES = 64


@pytest.fixture
def replay(kvsim):
    """Replays rows in 10 ms steps, in a pool of `pool` usable blocks."""

    def run(rows, *flags, pool=None):
        size = ["--num-gpu-blocks-override", pool + 1] if pool else []
        clock = ["--step-time", "linear:10000000,0,0", "--requests-out", "requests.csv"]
        summary = kvsim.json("run", kvsim.trace(*rows), *MODEL, *size, *clock, *flags)
        with (kvsim.folder / "requests.csv").open() as table:
            return {**summary, "rows": list(csv.DictReader(table))}

    return run


@pytest.mark.parametrize(
    ("flags", "preemptions"), [([], 0), (["--no-scheduler-reserve-full-isl"], 2)]
)
def test_admitting_on_the_first_chunk_thrashes(replay, flags, preemptions):
    limits = ["--max-num-batched-tokens", 160, "--max-num-seqs", 16]
    run = replay([(1120, 110), (640, 10, 150)], *limits, *flags, pool=100)
    assert run["preemptions"]["total"] == preemptions


def test_a_hit_on_an_idle_block_costs_that_block(replay):
    rows = [
        (64, 1, 0, [1, 2, 3, 4]),
        (50, 10, 100, [5, 6, 7, 8]),
        (112, 1, 120, [1, 2, 3, 4, 9, 10, 11]),
    ]
    _, holder, last = replay(rows, pool=10)["rows"]
    assert int(last["first_scheduled_ns"]) >= int(holder["finish_ns"])


@pytest.mark.parametrize(("blocks", "enters"), [(5, True), (6, False)])
def test_the_watermark_is_not_off_by_one(replay, blocks, enters):
    run = replay([(90 * 16 - 10, 8), (blocks * 16, 1)], "--watermark", 0.05, pool=100)
    assert (run["rows"][1]["first_scheduled_ns"] == "0") == enters


def test_a_request_larger_than_the_pool_is_rejected_and_blocks_nobody(replay):
    run = replay([(200, 1), (16, 1)], pool=8)
    assert [(row["status"], row["reason"]) for row in run["rows"]] == [
        ("rejected", "pool"),
        ("finished", ""),
    ]
    assert run["requests"]["rejected_by"]["pool"] == 1
    assert any("rejected" in warning for warning in run["warnings"])


def test_an_output_that_cannot_fit_is_truncated(replay):
    run = replay([(120, 50)], pool=8)
    assert run["requests"]["truncated"] == run["requests"]["truncated_by"]["pool"] == 1
    assert run["tokens"]["output"] == 8


def test_two_requests_do_not_evict_each_other_without_end(replay):
    run = replay([(64, 80), (64, 80)], pool=10)
    assert [row["preemptions"] for row in run["rows"]] == ["0", "1"]
    assert run["tokens"]["computed"] == 350
    assert run["tokens"]["recomputed"] == 350 - 2 * (64 + 79)
    assert run["preemptions"]["first"]["victim"] == 1


def test_maximum_concurrency_is_not_a_cap(replay):
    assert replay([(100, 28)] * 16, "--max-model-len", 1024, pool=128)["concurrency"]["peak"] == 16


@pytest.mark.parametrize(("pool", "preemptions"), [(256, 0), (255, 1)])
def test_the_pool_that_never_preempts(replay, pool, preemptions):
    assert replay([(16, 112)] * 32, pool=pool)["preemptions"]["total"] == preemptions


def test_waiting_requests_hold_no_blocks(replay):
    run = replay([(64, 1), (64, 1)], "--max-num-seqs", 1)
    assert run["ledger"]["peak"]["allocated_bytes"] == 4 * BLOCK_BYTES


def test_a_resumed_requests_own_blocks_are_not_hits(replay):
    run = replay([(64, 80, 0, [1, 2, 3, 4]), (64, 80, 0, [5, 6, 7, 8])], pool=10)
    assert run["preemptions"]["total"] > 0
    assert run["prefix"]["hit_rate"] == 0


def test_a_request_that_waits_is_looked_up_once(replay):
    run = replay([(64, 5, 0, [1, 2, 3, 4]), (64, 1, 0, [1, 2, 5, 6])], "--max-num-seqs", 1)
    assert run["prefix"]["hit_rate"] == 32 / 128


def test_an_idle_cache_is_shown(replay):
    end = replay([(64, 1)], pool=10)["ledger"]["at_end"]
    assert (end["allocated_bytes"], end["cached_bytes"]) == (0, 4 * BLOCK_BYTES)


@pytest.mark.parametrize(("prompt", "ids", "hit"), [(64, [1, 2, 3, 4], 48), (1, [1], 0)])
def test_a_repeated_prompt_hits_whole_blocks_short_of_its_last_token(replay, prompt, ids, hit):
    assert replay([(prompt, 1, 0, ids), (prompt, 1, 1000, ids)])["tokens"]["hit"] == hit


def test_unnamed_blocks_do_not_push_cached_ones_out(replay):
    short = [(8, 1, 1000 * i, [10 + i]) for i in range(1, 6)]
    assert (
        replay([(32, 1, 0, [1, 2]), *short, (40, 1, 9000, [1, 2, 3])], pool=6)["tokens"]["hit"]
        == 32
    )


def test_a_window_block_is_freed_once(kvsim, replay):
    run = replay([(16, 500)], "--sliding-window", 32, "--steps-out", "steps.csv", pool=40)
    with (kvsim.folder / "steps.csv").open() as table:
        for step in csv.DictReader(table):
            assert (
                sum(int(step[f"{part}_bytes"]) for part in ("allocated", "cached", "free"))
                == 40 * BLOCK_BYTES
            )
    end = run["ledger"]["at_end"]
    assert end["free_bytes"] + end["cached_bytes"] == 40 * BLOCK_BYTES


@pytest.mark.parametrize(("flags", "hit"), [([], 96), (["--no-reuse-outputs"], 64)])
def test_the_next_turn_reuses_generated_tokens(replay, flags, hit):
    first = {"input_length": 64, "output_length": 33, "session_id": "a"}
    second = {"input_length": 120, "output_length": 1, "session_id": "a", "timestamp": 5000}
    assert replay([first, second], *flags)["tokens"]["hit"] == hit


@pytest.mark.parametrize(("router", "hit"), [("round-robin", 0), ("dynamo", 64), ("sglang", 64)])
def test_routing_can_follow_the_cache(replay, router, hit):
    rows = [(80, 1, 0, [1, 2, 3, 4, 5]), (80, 1, 1000, [1, 2, 3, 4, 6])]
    assert replay(rows, "--replicas", 2, "--router", router)["tokens"]["hit"] == hit


def test_a_follower_that_is_due_with_an_earlier_row_goes_after_it(replay):
    first = {"input_length": 16, "output_length": 1, "request_id": "first"}
    follower = {"input_length": 16, "output_length": 1, "timestamp": 100, "wait_for": ["first"]}
    rows = replay([first, (16, 1, 100), follower], "--max-num-seqs", 1)["rows"]
    assert int(rows[1]["first_scheduled_ns"]) < int(rows[2]["first_scheduled_ns"])


def test_no_pool_is_labelled_unbounded(replay):
    run = replay([(64, 1)])
    assert run["pool"]["unbounded"]
    assert run["pool"]["bytes"] is None
    assert run["ledger"]["mean"]["free_bytes"] is None
