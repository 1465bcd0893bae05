"""What `kvsim run` reports, with figures that can be checked by hand."""

import csv
import io
import re
from decimal import Decimal

import pytest

# 4 bytes a token, and 10 ms a step.
TINY = ["--layers", 1, "--kv-heads", 1, "--head-dim", 1, "--step-time", "linear:10000000,0,0"]
TINY += ["--block-size", 16]
ONE_AT_A_TIME = [*TINY, "--max-num-seqs", 1, "--no-async-scheduling"]


def test_latency_and_throughput(kvsim):
    run = kvsim.json("run", kvsim.trace((8, 3), (8, 1)), *ONE_AT_A_TIME)
    latency = run["latency"]
    assert latency["queue_ms"] == {"mean": 15, "p50": 15, "p90": 27, "p99": 29.7, "max": 30}
    assert (latency["ttft_ms"]["max"], latency["e2e_ms"]["mean"]) == (40, 35)
    assert latency["tpot_ms"]["mean"] == 10  # one token has no time between tokens
    assert run["throughput"] == {
        "requests_per_s": 50,
        "output_tokens_per_s": 100,
        "goodput_per_s": None,
    }


def test_waste_is_the_unused_share_of_what_requests_hold(kvsim):
    assert (
        kvsim.json("run", kvsim.trace((12, 1)), *TINY)["ledger"]["mean"]["waste_fraction"] == 0.25
    )


def test_slo_attainment_counts_those_turned_away(kvsim):
    trace = kvsim.trace((8, 3), (8, 1), (99, 1), (99, 1))
    run = kvsim.json(
        "run", trace, *ONE_AT_A_TIME, "--max-model-len", 50, "--slo", "ttft=20ms,tpot=1s"
    )
    assert run["slo"]["attainment"] == 0.25


def test_what_cannot_be_known_is_null(kvsim):
    run = kvsim.json("run", kvsim.trace((8, 1)), *TINY)
    assert set(run["prefix"].values()) == {None}
    assert run["slo"]["attainment"] is run["latency"]["tpot_ms"]["p50"] is None
    assert "assumes no reuse" in kvsim("run", "trace.jsonl", *TINY).stdout


def test_a_run_that_rejects_everything_still_reports(kvsim):
    args = ["run", kvsim.trace((99, 1)), *TINY, "--max-model-len", 50]
    assert kvsim.json(*args)["throughput"]["requests_per_s"] is None
    assert "1 of 1 request rejected" in kvsim(*args).stdout.splitlines()[0]


def test_the_warm_up_is_left_out_of_statistics_but_not_of_counts(kvsim):
    args = ["run", kvsim.trace((8, 3), (8, 1), (8, 1, 2000)), *ONE_AT_A_TIME, "--warmup"]
    run = kvsim.json(*args, "1s")
    assert (run["requests"]["finished"], run["latency"]["queue_ms"]["max"]) == (3, 0)
    assert "--warmup" in kvsim.error(*args, "1h")


def test_starvation_shows_by_priority(kvsim):
    rows = [{"input_length": 8, "output_length": 2, "priority": p} for p in (5, 0, 0)]
    run = kvsim.json("run", kvsim.trace(*rows), *ONE_AT_A_TIME, "--scheduling-policy", "priority")
    waits = {p: part["latency"]["queue_ms"]["max"] for p, part in run["by_priority"].items()}
    assert waits == {"0": 20, "5": 40}


def test_clients_that_give_up_are_counted(kvsim):
    run = kvsim.json("run", kvsim.trace((8, 2), (8, 90)), *TINY, "--request-timeout", "0.5s")
    assert (run["requests"]["finished"], run["requests"]["timed_out"]) == (1, 1)


@pytest.mark.parametrize(("gap_ms", "growing"), [(50, True), (100, False)])
def test_a_growing_queue_is_flagged(kvsim, gap_ms, growing):
    trace = kvsim.trace(*[(8, 10, gap_ms * i) for i in range(100)])
    assert kvsim.json("run", trace, *ONE_AT_A_TIME)["queue"]["growing"] == growing


def test_later_turns_do_not_hide_a_growing_queue(kvsim, root):
    flags = ("--model", "llama-3.1-8b", "--max-num-seqs", 1)
    assert kvsim.json("run", root / "traces/mixed.jsonl", *flags)["queue"]["growing"]


@pytest.mark.parametrize("fleet", [[], ["--replicas", 3, "--warmup", "7s"]])
def test_the_summary_does_not_depend_on_the_timeline(kvsim, root, fleet):
    run = ("run", root / "traces/chat.jsonl", "--model", "gpt-oss-20b", *fleet)
    assert kvsim.json(*run) == kvsim.json(*run, "--html", "page.html")


def test_the_session_router_warns_of_a_trace_without_sessions(kvsim, root):
    flags = (*TINY, "--replicas", 2, "--router", "session")
    assert "no sessions" in kvsim("run", kvsim.trace((8, 1)), *flags).stderr
    assert "no sessions" not in kvsim("run", root / "traces/chat.jsonl", *flags).stderr


def test_a_fleets_counts_are_totals(kvsim):
    run = kvsim.json("run", kvsim.trace((8, 1), (8, 1), (8, 1)), *TINY, "--replicas", 2)
    assert [replica["requests"]["finished"] for replica in run["replicas"]] == [2, 1]
    assert run["requests"]["finished"] == 3
    assert run["fleet"]["imbalance"]["requests"] == 2 / 1.5


def test_the_timeline_has_the_mean_and_the_true_peak(kvsim):
    trace = kvsim.trace((16, 1), (32, 1, 190))
    kvsim("run", trace, *TINY, "--timeline-out", "t.csv", "--interval", "100ms")
    rows = csv.DictReader(io.StringIO((kvsim.folder / "t.csv").read_text()))
    allocated = [(float(row["mean_allocated_bytes"]), row["peak_allocated_bytes"]) for row in rows]
    assert allocated == [(6.4, "64"), (12.8, "128")]


@pytest.mark.parametrize(
    ("flags", "signs"),
    [
        ("--model llama-3.1-8b", " -=+=++="),
        ("--model gpt-oss-20b", " -=++=++="),
        ("--model llama-3.1-8b --details", " -=++++=++="),
        ("--model gpt-oss-20b --details", " -=++++=++="),
    ],
)
def test_the_printed_ledger_adds_up(kvsim, root, flags, signs):
    report = kvsim("run", root / "traces/chat.jsonl", *flags.split(), "--gpu", "h100").stdout
    rows = re.findall(r"^([ +=-]) [a-z ]+ +([\d.]+) +([\d.]+)(?:  |$)", report, re.MULTILINE)
    assert [row[0] for row in rows] == list(signs)
    for column in (1, 2):
        total = 0
        for row in rows:
            if row[0] == "=":
                assert Decimal(row[column]) == total
            else:
                total += Decimal(row[column]) * (-1 if row[0] == "-" else 1)
    assert max(map(len, report.splitlines())) <= 100


@pytest.mark.parametrize(
    "flags",
    [
        "--model llama-3.1-8b",
        "--model gemma-3-27b",
        "--model qwen3.5-27b --engine sglang",
        "--model llama-3.1-8b --replicas 4",
        "--model llama-3.1-8b --replicas 2 --prefill-replicas 2",
        "--model llama-3.1-8b --speculative-method eagle --num-speculative-tokens 3",
    ],
)
def test_a_report_is_one_screen_and_has_every_assumption(kvsim, root, flags):
    command = ("run", root / "traces/chat.jsonl", "--gpu", "h200", *flags.split())
    report = kvsim(*command).stdout
    assert len(report.splitlines()) <= 30
    assert max(map(len, report.splitlines())) <= 100
    result = kvsim.json(*command)
    for sentence in (*result["assumptions"], result["clock"]["description"]):
        assert sentence in " ".join(report.split())
    details = " ".join(kvsim(*command, "--details").stdout.split())
    for part in ("model", "pool", "clock"):
        assert result[part]["description"] in details


def test_the_settings_in_a_result_repeat_it(kvsim, root):
    trace = root / "traces/chat.jsonl"
    flags = ["--model", "llama-3.1-8b", "--gpu", "l40s", "--request-rate", 9, "--slo", "ttft=1s"]
    first = kvsim.json("run", trace, *flags)
    again = kvsim.json("run", trace, *(f"--{k}={v}" for k, v in first["settings"].items()))
    for key in ("settings", "ledger", "latency", "slo"):
        assert again[key] == first[key]


@pytest.mark.parametrize("model", ["gpt-oss-20b", "qwen3.5-27b"])
def test_they_repeat_sglangs_pools_without_a_prefix_cache(kvsim, model):
    flags = ["--model", model, "--gpu", "h200", "--engine", "sglang", "--no-enable-prefix-caching"]
    trace = kvsim.trace((8, 2))
    first = kvsim.json("run", trace, *flags)
    again = kvsim.json("run", trace, *(f"--{k}={v}" for k, v in first["settings"].items()))
    assert again["pool"]["description"] == first["pool"]["description"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--kv-transfer-bandwidth 1GB", "add --prefill-replicas"),
        ("--kv-offloading-bandwidth 1GB", "there is no CPU tier"),
        ("--ttft-target 1s", "add --admission shed-by-ttft"),
        ("--async-scheduling-depth 4 --engine-version 0.33", "vLLM 0.33.0 has no such setting"),
        ("--max-loras 4", "add --enable-lora"),
        ("--watermark 0.5 --engine sglang", "only --admission vllm reads it"),
        ("--ttft-target 1s --prefill-replicas 1 --prefill.admission shed-by-ttft", None),
    ],
)
def test_a_setting_whose_feature_is_off_is_reported(kvsim, flags, reason):
    run = kvsim.json("run", kvsim.trace((8, 2)), *TINY, *flags.split())
    ignored = [warning for warning in run["warnings"] if " is ignored: " in warning]
    assert ignored == ([f"{flags.split()[0]} is ignored: {reason}"] if reason else [])


def test_speculation_needs_both_settings_and_costs_nothing_without_drafts(kvsim):
    size = ["size", "--model", "llama-3.1-8b", "--gpu", "h100"]
    method = ["--speculative-method", "eagle"]
    assert "give both" in kvsim.error(*size, *method)
    assert "give both" in kvsim.error(*size, "--num-speculative-tokens", 3)
    without = kvsim.json(*size, *method, "--num-speculative-tokens", 0)
    assert without["pool"] == kvsim.json(*size)["pool"]


def test_output_past_the_clients_cap_was_never_seen(kvsim):
    turn = {"session_id": "a", "output_length": 49}
    trace = kvsim.trace({**turn, "input_length": 32}, {**turn, "input_length": 96})
    misses = kvsim.json("run", trace, *TINY, "--max-tokens", 17)["prefix"]["misses"]
    assert (misses["first_seen"], misses["not_ready"]) == (32 + 48, 0)


def test_a_pool_that_nothing_entered_is_free(kvsim):
    pool = ["--num-gpu-blocks-override", 5, "--max-model-len", 32]
    run = kvsim.json("run", kvsim.trace((64, 1)), *TINY, *pool)
    assert run["ledger"]["mean"]["free_bytes"] == 4 * 16 * 4


def test_every_key_and_column_is_documented(kvsim, root):
    page = (root / "docs/results.md").read_text()
    outputs = [word for name in ("steps", "requests") for word in (f"--{name}-out", name)]
    run = kvsim.json("run", kvsim.trace((8, 1)), *TINY, *outputs)
    names = [
        *run,
        *(key for part in ("requests", "tokens", "ledger", "offload") for key in run[part]),
    ]
    for table in ("steps", "requests"):
        names += (kvsim.folder / table).read_text().splitlines()[0].split(",")
    assert [name for name in names if not re.search(rf"\b{name}\b", page)] == []


def test_inter_token_latency_is_over_gaps_and_not_over_requests(kvsim):
    """Steps take 10 ms, and 1 ms a token. The second prompt stretches one of 19 gaps."""
    trace = kvsim.trace((8, 20), (50, 1, 100))
    flags = (*TINY, "--no-async-scheduling", "--step-time", "linear:10000000,1000000,0")
    itl = kvsim.json("run", trace, *flags)["latency"]["itl_ms"]
    assert itl == pytest.approx({"mean": 11 + 50 / 19, "p50": 11, "p90": 11, "p99": 52, "max": 61})
    assert kvsim.json("run", trace, *flags, "--warmup", "50ms")["latency"]["itl_ms"]["p50"] is None


@pytest.mark.parametrize(
    "flags", [(), ("--no-async-scheduling", "--warmup", "5s"), ("--engine", "lightllm")]
)
def test_gaps_add_up_to_the_decoding_time_and_ignore_the_fast_path(kvsim, root, flags):
    base = ("run", root / "traces/burst.jsonl", "--model", "llama-3.1-8b", "--end", "30s", *flags)
    base += ("--kv-cache-memory-bytes", "2GiB", "--replicas", 2)
    itl = kvsim.json(*base, "--requests-out", "requests.csv")["latency"]["itl_ms"]
    assert itl == kvsim.json(*base, "--no-fast-path")["latency"]["itl_ms"]
    rows = csv.DictReader(io.StringIO((kvsim.folder / "requests.csv").read_text()))
    rows = [r for r in rows if r["finish_ns"] and int(r["arrival_ns"]) >= 5e9 * ("5s" in flags)]
    nanos = sum(int(r["finish_ns"]) - int(r["first_token_ns"]) for r in rows)
    gaps = sum(int(r["output_tokens"]) - 1 for r in rows)
    assert itl["mean"] == pytest.approx(nanos / gaps / 1e6, rel=1e-9)


def test_goodput_counts_requests_within_the_slo(kvsim):
    """One of two requests starts within 10 ms, and the run takes 40 ms."""
    run = kvsim.json("run", kvsim.trace((8, 3), (8, 1)), *ONE_AT_A_TIME, "--slo", "ttft=10ms")
    assert run["throughput"]["goodput_per_s"] == 25


def test_kv_cache_usage_leaves_out_the_block_that_is_never_used(kvsim):
    run = kvsim.json("run", kvsim.trace((32, 1)), *TINY, "--num-gpu-blocks-override", 9)
    assert run["kv_cache_usage"] == {"mean": 0.25, "peak": 0.25}


def test_verbose_says_why_requests_wait_and_are_preempted(kvsim):
    base = ("run", kvsim.trace((64, 80), (64, 80)), *TINY, "--num-gpu-blocks-override", 11)
    log = kvsim(*base, "-v").stderr
    assert re.search(r"^debug: .* request 1 is preempted", log, re.MULTILINE)
    assert re.search(r"^debug: .* request 1 waits", log, re.MULTILINE)
    assert "debug:" not in kvsim(*base).stderr


@pytest.mark.parametrize(
    "fleet", [(), ("--replicas", 3), ("--replicas", 2, "--prefill-replicas", 2, "--warmup", "15s")]
)
def test_idle_stretches_have_a_row_for_each_interval(kvsim, tmp_path, fleet):
    trace = tmp_path / "sparse.csv"
    trace.write_text("timestamp,input_length,output_length\n0,40,3\n99500,50,90\n1200000,60,2\n")
    run = ("run", trace, "--model", "llama-3.1-8b", "--step-time", "fixed:50,10", *fleet)
    kvsim(*run, "--timeline-out", tmp_path / "merged.csv")
    # The report needs every interval, so none is merged for it.
    kvsim(*run, "--timeline-out", tmp_path / "whole.csv", "--html", tmp_path / "report.html")
    rows = (tmp_path / "merged.csv").read_text().splitlines()
    assert rows == (tmp_path / "whole.csv").read_text().splitlines()
    assert [row.split(",")[0] for row in rows[1:]] == [str(i * 10**9) for i in range(1201)]
