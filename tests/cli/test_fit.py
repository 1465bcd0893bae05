"""kvsim fit."""

import pytest

MODEL = ("--model", "llama-3.1-8b", "--block-size", 16)
CLOCK = ("--step-time", "fixed:10,10")
BLOCKS = "num-gpu-blocks-override"
NO_PREEMPTION = ("--require", "preemptions.total == 0")


def fit(kvsim, trace, find, *flags, status=0):
    return kvsim.json("fit", trace, *MODEL, *CLOCK, "--find", find, *flags, status=status)


@pytest.mark.parametrize(("find", "unit"), [(BLOCKS, 1), ("kv-cache-memory-bytes", 2**21)])
def test_32_requests_of_8_blocks_need_257(kvsim, find, unit):
    result = fit(kvsim, kvsim.trace(*[(16, 112)] * 32), find, *NO_PREEMPTION, f"--{BLOCKS}=9")
    assert (result["value"], result["next_worse"]) == (257 * unit, 256 * unit)
    assert result["run"]["pool"]["blocks"] == 257
    probes = {probe["value"] // unit: probe for probe in result["probes"]}
    assert probes[256]["metrics"] == {"preemptions.total": 1}
    assert (probes[256]["passed"], probes[257]["passed"], probes[258]["passed"]) == (0, 1, 1)


def test_a_pool_that_truncates_or_rejects_never_passes(kvsim):
    result = fit(kvsim, kvsim.trace((120, 40)), BLOCKS, *NO_PREEMPTION)
    assert result["value"] == 11
    assert "for want of room" in next(p for p in result["probes"] if p["value"] == 10)["failure"]


def test_replicas(kvsim):
    flags = ("--max-num-seqs", 2, "--require", "latency.queue_ms.max == 0")
    assert fit(kvsim, kvsim.trace(*[(16, 4)] * 10), "replicas", *flags)["value"] == 5


def test_the_highest_load_within_an_slo(kvsim):
    """Each request takes 100 ms alone, and they come a second apart."""
    trace = kvsim.trace(*[(16, 10, 1000 * i) for i in range(20)])
    flags = ("--max-num-seqs", 1, "--no-async-scheduling", "--slo", "queue=1ms")
    result = fit(kvsim, trace, "rate-scale", *flags, "--require", "slo.attainment >= 1")
    assert (result["value"], result["next_worse"]) == (10, 10.1)


def test_dropping_requests_is_no_way_to_pass(kvsim):
    """Past ten times the rate a queue forms, and the clients in it give up."""
    trace = kvsim.trace(*[(16, 10, 1000 * i) for i in range(20)])
    flags = ("--max-num-seqs", 1, "--no-async-scheduling", "--request-timeout", "101ms")
    flags += ("--require", "latency.e2e_ms.max <= 200")
    assert fit(kvsim, trace, "rate-scale", *flags)["value"] == 10
    assert fit(kvsim, trace, "rate-scale", *flags, "requests.timed_out <= 20")["value"] == 1000


def test_a_pool_that_the_gpu_has_no_room_for_is_warned_of(kvsim):
    base = ("fit", kvsim.trace(*[(16, 4000)] * 32), *MODEL, *CLOCK, *NO_PREEMPTION, "--gpu")
    assert "may not fit the GPU" in kvsim(*base, "rtx-4090").stderr
    assert "may not fit the GPU" not in kvsim(*base, "h100").stderr


def test_every_repeat_must_pass(kvsim):
    """At ten times the rate each request comes just as the last ends, unless it is jittered."""
    trace = kvsim.trace(*[(16, 10, 1000 * i) for i in range(20)])
    flags = ("--max-num-seqs", 1, "--no-async-scheduling", "--require", "latency.queue_ms.max == 0")
    assert fit(kvsim, trace, "rate-scale", *flags)["value"] == 10
    assert 9.9 <= fit(kvsim, trace, "rate-scale", *flags, "--repeats", 3)["value"] < 10


def test_a_failure_on_the_safe_side_is_reported(kvsim):
    trace = kvsim.trace(*[(16, 112)] * 32)
    result = fit(kvsim, trace, BLOCKS, *NO_PREEMPTION, "pool.blocks != 260")
    assert (result["value"], result["safe_side_failures"], result["safe_value"]) == (
        257,
        [260],
        262,
    )
    assert any("not monotonic" in warning for warning in result["warnings"])


def test_an_uncalibrated_clock_gives_a_range(kvsim, root):
    base = ("fit", root / "traces/chat.jsonl", *MODEL, "--find", "rate-scale")
    base += ("--require", "latency.ttft_ms.p99 <= 500")
    result = kvsim.json(*base, "--jobs", 1)
    assert result["clock"]["slower"] < result["value"] < result["clock"]["faster"]
    assert result == kvsim.json(*base, "--jobs", 4)
    assert kvsim.json(*base, "--step-time-scale", 1.15)["value"] == pytest.approx(
        result["clock"]["slower"], rel=0.1
    )
    assert kvsim.json(*base, *CLOCK)["clock"] is None


def test_a_given_clock_can_be_doubted_too(kvsim):
    """Each request takes 100 ms alone, or 50 to 150 ms, and they come a second apart."""
    trace = kvsim.trace(*[(16, 10, 1000 * i) for i in range(20)])
    flags = ("--max-num-seqs", 1, "--no-async-scheduling", "--require", "latency.queue_ms.max == 0")
    result = fit(kvsim, trace, "rate-scale", *flags, "--clock-error", "50%")
    assert result["clock"] == {"error": 0.5, "faster": 20, "slower": 6.66}


def test_the_mooncake_hour_needs_57_to_146_gib_around_91(kvsim, shared):
    trace = shared / "traces/mooncake/conversation_trace.jsonl"
    flags = ("--step-time", "linear:5000000,10000,20", "--max-num-seqs", 256, "--clock-error", 0.15)
    result = kvsim.json("fit", trace, *MODEL, *flags, "--require", "latency.ttft_ms.p99 <= 5s")
    answers = (result["clock"]["faster"], result["value"], result["clock"]["slower"])
    assert [answer / 2**30 for answer in answers] == pytest.approx([57, 91, 146], abs=1.5)


def test_the_answer_is_the_single_run_also_with_a_host_tier_and_replicas(kvsim, root):
    chat = root / "traces/chat.jsonl"
    flags = ("--replicas", 2, "--kv-offloading-size", 4, "--eviction", "slru")
    result = fit(kvsim, chat, BLOCKS, *flags, *NO_PREEMPTION)
    single = ("run", chat, *MODEL, *CLOCK, *flags, f"--{BLOCKS}", result["value"])
    assert result["run"] == kvsim.json(*single)


def test_exit_1_if_nothing_passes(kvsim):
    flags = ("--require", "latency.ttft_ms.max < 1")
    result = fit(kvsim, kvsim.trace((16, 1)), BLOCKS, *flags, status=1)
    assert (result["value"], result["run"]) == (None, None)
    assert "No --kv-cache" in kvsim("fit", "trace.jsonl", *MODEL, *flags, status=1).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "needs a condition"),
        (("--require", "preemption.total == 0"), "did you mean preemptions.total"),
        (("--require", "slo.attainment >= 0.9"), "set slo"),
        (("--find", "block-size", *NO_PREEMPTION), "--find must be"),
        (("--clock-error", "15", *NO_PREEMPTION), "from 0 to 90%"),
        (("--admission", "nobody", *NO_PREEMPTION), "nobody"),
    ],
)
def test_bad_usage(kvsim, flags, message):
    assert message in kvsim.error("fit", kvsim.trace((16, 1)), *MODEL, *flags)
