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
    """Ten requests stay 40 ms each, all within 10 ms, and an engine runs two."""
    flags = ("--max-num-seqs", 2, "--require", "latency.queue_ms.max < 20")
    result = fit(kvsim, kvsim.trace(*[(16, 4)] * 10), "replicas", *flags)
    assert (result["value"], result["candidates"][0]["gpus"]) == (5, 5)


@pytest.fixture
def steady(kvsim):
    """Each request takes 100 ms alone, and they come a second apart."""
    trace = kvsim.trace(*[(16, 10, 1000 * i) for i in range(20)])

    def highest_load(*flags, **options):
        alone = ("--max-num-seqs", 1, "--no-async-scheduling")
        return fit(kvsim, trace, "rate-scale", *alone, *flags, **options)

    return highest_load


def test_the_highest_load_within_an_slo(steady):
    result = steady("--slo", "queue=1ms", "--require", "slo.attainment >= 1")
    assert (result["value"], result["next_worse"]) == (10, 10.1)


def test_dropping_requests_is_no_way_to_pass_unless_allowed(steady):
    """Past ten times the rate a queue forms, and the clients in it give up."""
    flags = ("--request-timeout", "101ms", "--require", "latency.e2e_ms.max <= 200")
    assert steady(*flags)["value"] == 10
    assert steady(*flags, "slo.attainment >= 0", "--slo", "ttft=1s")["value"] == 10
    assert steady(*flags, "--allow", "rejected,truncated")["value"] == 10
    assert steady(*flags, "--allow", "timed_out")["value"] == 1000
    assert steady(*flags, "requests.timed_out <= 20")["value"] == 1000


@pytest.mark.parametrize("find", [BLOCKS, "replicas", "rate-scale"])
@pytest.mark.parametrize(("long", "way"), [((200, 1), "rejected"), ((90, 20), "truncated")])
def test_the_length_limit_is_named_if_it_turns_requests_away(kvsim, find, long, way):
    trace = kvsim.trace((16, 1), long)
    flags = ("--max-model-len", 100, *NO_PREEMPTION)
    reason = fit(kvsim, trace, find, *flags, status=1)["reason"]
    assert f"1 request {way} at the length limit of 100 tokens (--max-model-len)" in reason
    assert reason.endswith(f"--allow {way}")
    assert fit(kvsim, trace, find, *flags, "--allow", way)["run"]["requests"][way] == 1


def test_a_pool_that_the_gpu_has_no_room_for_is_said_first(kvsim):
    base = ("fit", kvsim.trace(*[(16, 4000)] * 32), *MODEL, *CLOCK, *NO_PREEMPTION, "--gpu")
    assert "does not fit the GPU" in kvsim(*base, "rtx-4090").stdout.splitlines()[0]
    assert "does not fit the GPU" not in kvsim(*base, "h100").stdout
    fits, too_small = kvsim.json(*base, "rtx-4090,h100")["candidates"]
    assert (fits["varied"], too_small["value"]) == ({"gpu": "h100"}, None)
    assert "does not fit the GPU" in too_small["reason"]


def test_the_answer_survives_jitter_and_the_knife_edge_stands_beside_it(steady):
    """At ten times the rate each request comes just as the last ends, unless it is jittered."""
    never_waits = ("--require", "latency.queue_ms.max == 0")
    assert steady(*never_waits, "--repeats", 0)["value"] == 10
    result = steady(*never_waits)
    assert result["knife_edge"] == 10
    assert 9.8 <= result["value"] <= 9.91  # the gaps grow by the 1 ms of jitter, or a little more


def test_nothing_safer_than_the_answer_was_seen_to_fail(kvsim):
    trace = kvsim.trace(*[(16, 112)] * 32)
    result = fit(kvsim, trace, BLOCKS, *NO_PREEMPTION, "pool.blocks != 260")
    assert (result["knife_edge"], result["next_worse"], result["value"]) == (257, 260, 262)
    assert all(probe["passed"] for probe in result["probes"] if probe["value"] >= 262)


def test_a_floor_on_throughput_may_fail_at_lower_loads(steady):
    result = steady("--require", "latency.queue_ms.max <= 1", "throughput.requests_per_s >= 9")
    assert result["value"] == 10
    assert 8 in result["safe_side_failures"]


def test_the_answer_holds_at_the_slow_end_of_the_step_times_range(kvsim, root):
    chat = (root / "traces/chat.jsonl", *MODEL, "--gpu", "h100", "--end", "30s")
    base = ("fit", *chat, "--find", "rate-scale", "--require", "latency.tpot_ms.p99 <= 20")
    result = kvsim.json(*base, "--jobs", 1)
    assert result == kvsim.json(*base, "--jobs", 4)
    assert result["value"] <= result["clock"]["slower"] < result["knife_edge"]
    slow = ("--rate-scale", result["value"], "--step-time-scale", result["planned_slowdown"])
    assert kvsim.json("run", *chat, *slow)["latency"]["tpot_ms"]["p99"] <= 20


def test_a_given_step_time_is_exact_unless_it_is_doubted(steady):
    """Each request then takes 50 to 150 ms."""
    flags = ("--require", "latency.queue_ms.max <= 1")
    assert steady(*flags)["clock"] is None
    result = steady(*flags, "--clock-error", "50%")
    assert result["clock"] == {"error": 0.5, "faster": 20, "slower": 6.66}
    assert (result["value"], result["knife_edge"], result["planned_slowdown"]) == (6.66, 10, 1.5)


def test_an_answer_that_slow_steps_would_undo_says_so_first(steady):
    result = steady("--require", "latency.e2e_ms.max <= 110", "--clock-error", "50%")
    assert (result["value"], result["planned_slowdown"]) == (10, 1)
    assert "only if steps are as fast as predicted" in result["warnings"][0]


@pytest.fixture
def ranked(kvsim):
    """Twelve requests at once need 12 / --max-num-seqs replicas."""
    trace = kvsim.trace(*[(16, 4)] * 12)

    def candidates(*flags):
        result = fit(kvsim, trace, "replicas", *flags, "--require", "latency.queue_ms.max < 20")
        assert result["value"] == result["run"]["fleet"]["replicas"]
        assert result["value"] == result["candidates"][0]["value"]
        return result["candidates"]

    return candidates


def test_candidates_are_ranked_by_gpus(ranked):
    rows = ranked("--max-num-seqs", "2,6", "-tp", "2,1")
    assert [(*row["varied"].values(), row["value"], row["gpus"]) for row in rows] == [
        (6, 1, 2, 2),
        (6, 2, 2, 4),
        (2, 1, 6, 6),
        (2, 2, 6, 12),
    ]
    assert {row["cost_per_hour"] for row in rows} == {None}


def test_candidates_are_ranked_by_price_and_one_that_cannot_start_is_a_row(ranked):
    prices = ("--gpu-price", "H100=3,l40s=1.25", "--gpu-memory-utilization", "0.01,0.9")
    rows = ranked("--max-num-seqs", 6, "--gpu", "h100,l40s", *prices)
    assert [(row["varied"]["gpu"], row["cost_per_hour"]) for row in rows] == [
        ("l40s", 2.5),
        ("h100", 6),
        ("h100", None),
        ("l40s", None),
    ]
    assert "leave nothing" in rows[-1]["reason"]


def test_prefill_replicas_are_found_and_priced_by_their_own_gpus(kvsim):
    """Six prompts come at once, and a prefill engine takes two."""
    flags = ("--prefill.max-num-seqs", 2, "--gpu", "h100", "--prefill.gpu", "l40s")
    flags += ("--gpu-price", "h100=3,l40s=1", "--require", "latency.queue_ms.max < 15")
    (found,) = fit(kvsim, kvsim.trace(*[(16, 4)] * 6), "prefill-replicas", *flags)["candidates"]
    assert found["value"] > 1
    assert (found["gpus"], found["cost_per_hour"]) == (found["value"] + 1, found["value"] + 3)


def test_loads_are_ranked_by_the_gpus_for_each_unit(steady):
    rows = steady("-tp", "2,1", "--replicas", "1", "--require", "latency.queue_ms.max <= 1")
    assert [(row["value"], row["gpus"]) for row in rows["candidates"]] == [(10, 1), (10, 2)]


def test_the_mooncake_hour_survives_jitters_that_fit_never_saw(kvsim, shared):
    base = (shared / "traces/mooncake/conversation_trace.jsonl", *MODEL, "--replicas", 4)
    base += ("--step-time", "linear:5000000,10000,20")
    pool = ("--kv-cache-memory-bytes", kvsim.json("fit", *base, *NO_PREEMPTION)["value"])
    seeds = ("--jitter", "1ms", "--seed", "101,102,103,104,105,106")
    runs = kvsim.json("compare", *base, *pool, *seeds)["runs"]
    assert {run["preemptions"]["total"] for run in runs} == {0}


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
    assert "latency.ttft_ms.max is 10.0 ms" in result["reason"]
    assert "step time binds" in result["reason"]
    assert "No --kv-cache" in kvsim("fit", "trace.jsonl", *MODEL, *flags, status=1).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "needs a condition"),
        (("--require", "preemption.total == 0"), "did you mean preemptions.total"),
        (("--require", "slo.attainment >= 0.9"), "set slo"),
        (("--find", "block-size", *NO_PREEMPTION), "--find must be"),
        (("--clock-error", "15", *NO_PREEMPTION), "from 0 to 90%"),
        (("--allow", "all", *NO_PREEMPTION), "allow takes rejected"),
        (("--find", "replicas", "--replicas", "1,2", *NO_PREEMPTION), "no list of it"),
        (("--gpu", "h100,h200", "--gpu-price", "h100=2", *NO_PREEMPTION), "no price for h200"),
        (("--gpu", "h100", "--gpu-price", "2", *NO_PREEMPTION), "NAME=PRICE"),
        (("--gpu", "h100", "--gpu-price", "h100=-1", *NO_PREEMPTION), "more than 0"),
        (("--admission", "nobody", *NO_PREEMPTION), "nobody"),
    ],
)
def test_bad_usage(kvsim, flags, message):
    assert message in kvsim.error("fit", kvsim.trace((16, 1)), *MODEL, *flags)
