"""Why each prompt token missed, and who held the memory."""

import csv
import io

import pytest

# A token takes 4 bytes, so a block takes 64. Every step takes 10 ms.
TINY = ("--layers", 1, "--kv-heads", 1, "--head-dim", 1, "--block-size", 16)
RUN = (*TINY, "--trace-block-size", 16, "--step-time", "fixed:10,10", "--no-async-scheduling")
A = [1, 2, 3, 4]


def in_turn(kvsim, *prompts, apart=1000):
    return kvsim.trace(*((16 * len(ids), 1, apart * i, ids) for i, ids in enumerate(prompts)))


def table(kvsim, name):
    return list(csv.DictReader(io.StringIO((kvsim.folder / name).read_text())))


@pytest.mark.parametrize(
    ("prompts", "flags", "hit", "misses", "cure"),
    [
        ([A, A], (), 48, {"first_seen": 64, "block_rounding": 16}, None),
        ([A, [*A, 5]], ("--replicas", 2), 0, {"first_seen": 80, "other_replica": 64}, "router"),
        (
            [A, list(range(10, 17)), [*A, 5]],
            ("--num-gpu-blocks-override", 9),
            16,
            {"first_seen": 192, "evicted": 48},
            "kv-offloading-size",
        ),
        # A window is kept where a prompt ends, and this one forks in the middle.
        (
            [A, [1, 2, 9, 10]],
            ("--sliding-window", 16),
            0,
            {"first_seen": 96, "not_retained": 32},
            "prefix-cache-retention-interval",
        ),
        (
            [A, [*A, 5]],
            ("--no-enable-prefix-caching",),
            0,
            {"first_seen": 80, "not_retained": 64},
            "enable-prefix-caching",
        ),
        (
            [[1, 2, 3], [1, 2, 3, 4]],
            ("--block-size", 32),
            32,
            {"first_seen": 64, "block_rounding": 16},
            "block-size",
        ),
    ],
)
def test_each_missed_token_has_one_cause_and_the_largest_its_cure(
    kvsim, prompts, flags, hit, misses, cure
):
    base = RUN[:6] + RUN[8:] if "--block-size" in flags else RUN
    command = ("run", in_turn(kvsim, *prompts), *base, *flags)
    run = kvsim.json(*command, "--requests-out", "requests.csv", "--timeline-out", "timeline.csv")
    prefix = run["prefix"]
    assert run["tokens"]["hit"] == hit
    assert {cause: tokens for cause, tokens in prefix["misses"].items() if tokens} == misses
    assert prefix["hit_rate"] + sum(prefix["miss_rates"].values()) == pytest.approx(1)
    for name in ("requests.csv", "timeline.csv"):
        for cause, tokens in prefix["misses"].items():
            assert sum(int(row[f"miss_{cause}"]) for row in table(kvsim, name)) == tokens
    assert (prefix["cure"] or {}).get("setting") == cure
    if cure:
        assert f"--{cure}" in " ".join(kvsim(*command).stdout.split("\n\n")[0].split())


def test_a_prefix_that_is_still_being_computed_is_not_ready(kvsim):
    trace = in_turn(kvsim, A, [*A, 5], apart=0)
    prefix = kvsim.json("run", trace, *RUN, "--long-prefill-token-threshold", 16)["prefix"]
    assert (prefix["misses"]["not_ready"], prefix["misses"]["evicted"]) == (48, 0)
    assert prefix["cure"]["setting"] == "long-prefill-token-threshold"


def test_the_cure_for_windows_that_were_not_kept_works(kvsim):
    command = ("run", in_turn(kvsim, A, [1, 2, 9, 10]), *RUN, "--sliding-window", 16)
    assert kvsim.json(*command, "--prefix-cache-retention-interval", "None")["tokens"]["hit"] == 32


def test_misses_are_unknown_if_the_trace_shows_no_sharing(kvsim):
    run = kvsim.json("run", kvsim.trace((64, 1)), *TINY, "--requests-out", "requests.csv")
    assert run["prefix"]["misses"] is run["prefix"]["miss_rates"] is None
    assert table(kvsim, "requests.csv")[0]["miss_evicted"] == ""
    assert kvsim.json("run", in_turn(kvsim, A), *RUN, "--no-misses")["prefix"]["misses"] is None


def request(name, tenant, prompt, output, second=0, **more):
    time = f"2026-03-14T14:05:{second:02}+01:00"
    fields = {"input_length": prompt, "output_length": output, "timestamp": time}
    return {"request_id": name, "tenant": tenant, **fields, **more}


@pytest.fixture
def two_tenants(kvsim):
    """For 4 steps "big" holds 2 + 3 blocks. For the first 2, "small" holds 1."""
    return kvsim.trace(
        request("s-1", "small", 8, 2, priority=1),
        request("b-1", "big", 20, 4, priority=0),
        request("b-2", "big", 40, 4, priority=0),
    )


def test_each_tenant_and_priority_has_the_bytes_that_it_holds(kvsim, two_tenants):
    outputs = ("--timeline-out", "t.csv", "--interval", "20ms", "--requests-out", "r.csv")
    run = kvsim.json("run", two_tenants, *TINY, *RUN[10:], *outputs)
    big, small = {"peak": 320, "mean": 320}, {"peak": 64, "mean": 32}
    assert {name: of["held_bytes"] for name, of in run["by_tenant"].items()} == {
        "big": big,
        "small": small,
    }
    assert [of["held_bytes"] for of in run["by_priority"].values()] == [big, small]
    assert run["by_tenant"]["big"]["requests"]["total"] == 2
    assert run["fairness"]["max_held_fraction"] == pytest.approx(320 / 352)
    over_time = table(kvsim, "t.csv")
    assert [float(row["mean_held_bytes.tenant.small"]) for row in over_time] == [64, 0]
    assert [float(row["mean_held_bytes.priority.0"]) for row in over_time] == [320, 320]
    assert [(row["id"], row["tenant"]) for row in table(kvsim, "r.csv")][:1] == [("s-1", "small")]

    peak = run["holders"]["at_peak"]
    assert peak["tenants"][0] == {"tenant": "big", "requests": 2, "held_bytes": 320}
    assert [(one["id"], one["held_bytes"]) for one in peak["requests"]] == [
        ("b-2", 192),
        ("b-1", 128),
        ("s-1", 64),
    ]


def test_a_trace_without_tenants_has_none_and_its_one_priority_holds_everything(kvsim):
    run = kvsim.json("run", kvsim.trace((20, 4)), *TINY)
    assert run["by_tenant"] is run["holders"] is run["fairness"]["max_held_fraction"] is None
    assert run["by_priority"]["0"]["held_bytes"]["peak"] == 128
    asked = kvsim.json("run", "trace.jsonl", *TINY, "--holders")["holders"]["at_peak"]
    assert asked["requests"] == [{"request": 0, "id": None, "tenant": None, "held_bytes": 128}]


@pytest.fixture
def storms(kvsim):
    """In a pool of 12 blocks, "batch" runs out at once, and "agents" half a minute later."""
    rows = [request(f"job-{i}", "batch", 30, 60) for i in range(5)]
    rows += [request(f"agent-{i}", "agents", 60, 60, second=30) for i in range(3)]
    trace = kvsim.trace(request("hello", "chat", 4, 10), *rows)
    return (trace, *TINY, *RUN[10:], "--num-gpu-blocks-override", 13)


def test_each_burst_of_preemptions_names_its_largest_holders(kvsim, storms):
    run = kvsim.json("run", *storms)
    bursts = run["holders"]["bursts"]
    assert [burst["holders"]["tenants"][0]["tenant"] for burst in bursts] == ["batch", "agents"]
    assert sum(burst["preemptions"] for burst in bursts) == run["preemptions"]["total"]
    text = " ".join(kvsim("run", *storms, "--details").stdout.split())
    assert "at 14:05:30 3 agents held 100.0% in 2 requests" in text
    assert "agent-0 (384 B)" in text


def test_a_check_on_a_fair_share_names_the_holders(kvsim, two_tenants):
    kvsim.write(
        "s.toml",
        f"""[[scenario]]
name = "fair"
trace = "{two_tenants.name}"
model = "llama-3.1-8b"
gpu = "h100"
require = ["fairness.max_held_fraction <= 0.5"]
""",
    )
    text = " ".join(kvsim("check", "s.toml", status=1).stdout.split())
    assert "big held" in text
    assert "b-2" in text


def test_a_disaggregated_runs_report_shows_each_sides_pools(kvsim):
    sides = ("--prefill-replicas", 1, "--replicas", 2, "--num-gpu-blocks-override", 11)
    command = ("run", in_turn(kvsim, A, [*A, 5]), *RUN, *sides)
    text = " ".join(kvsim(*command, "--details").stdout.split())
    assert "3 GPUs in 1 prefill and 2 decode replicas" in text
    assert "50.0% at the peak" in text.split("Prefill holds")[1].split("Decode holds")[0]
    assert "prefill replica 0" in text
    assert kvsim.json(*command)["prefix"]["misses"]["first_seen"] == 80


def test_the_guides_log_shows_both_causes_and_the_routers_gain(kvsim, root):
    fleet = (root / "traces/gateway.jsonl.gz", "--model", "llama-3.1-8b", "--replicas", 4)
    answer = " ".join(kvsim("run", *fleet).stdout.split("\n\n")[0].split())
    assert "because only another replica had seen them" in answer
    assert "system prompt" in answer
    assert "timestamp" in answer
    header, before, *_, after = (
        kvsim("compare", *fleet, "--router", "round-robin,sglang", "--repeats", 0)
        .stdout.split("\n\n")[2]
        .splitlines()[1:]
    )
    column = slice(header.index("replica") - 1, header.index("replica") + len("replica"))
    assert float(after[column].strip(" %")) < 1 < float(before[column].strip(" %"))


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_under_each_engine_misses_and_holders_add_up(kvsim, root, engine):
    flags = ("--model", "llama-3.1-8b", "--engine", engine, "--kv-cache-memory-bytes", "4GiB")
    run = kvsim.json("run", root / "traces/mixed.jsonl", *flags, "--max-model-len", 30_000)
    misses, mean = run["prefix"]["misses"], run["ledger"]["mean"]
    assert run["tokens"]["hit"] + sum(misses.values()) == run["tokens"]["prompt"]
    assert misses["evicted"] > 0
    held = sum(of["held_bytes"]["mean"] for of in run["by_priority"].values())
    assert held == pytest.approx(mean["allocated_bytes"] + mean["shared_bytes"])
