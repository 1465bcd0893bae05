"""The roofline and `kvsim calibrate`, against made-up runs and against real GPUs."""

import bisect
import csv
import json

import pytest

METRICS = ("ttft_ms", "tpot_ms", "e2e_ms")
SMALL = ["--model", "llama-3.1-8b", "--num-gpu-blocks-override", 2000, "--max-model-len", 4096]
RTX_4090 = (
    "--gpu rtx-4090 --engine-version 0.33 --max-num-seqs 256 --max-model-len 32768 "
    "--num-gpu-blocks-override 2588"
)


def means(result):
    return [result["latency"][metric]["mean"] for metric in METRICS]


def read_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def trace(kvsim):
    return kvsim.trace(*((100 + i * 397 % 2000, 10 + i * 61 % 200, i * 150) for i in range(60)))


def test_a_step_time_fitted_at_one_load_predicts_another(kvsim, root):
    trace = root / "traces" / "chat.jsonl"
    flags = ["--model", "llama-3.1-8b", "--num-gpu-blocks-override", 20_000]
    true = ["--step-time", "linear:9000000,60000,200"]
    kvsim("run", trace, *flags, *true, "--end", "60s", "--requests-out", "measured.csv")
    result = kvsim.json("calibrate", "measured.csv", "--trace", trace, *flags, "--end", "60s")
    assert not result["warnings"]
    lighter = ["run", trace, *flags, "--rate-scale", 0.5]
    predicted = means(kvsim.json(*lighter, "--step-time", result["step_time"]))
    assert predicted == pytest.approx(means(kvsim.json(*lighter, *true)), rel=0.05)


def write_log(kvsim, name, columns, *run):
    """Replays a trace, and writes it with the latencies in `columns` as a gateway would."""
    kvsim("run", *run, "--requests-out", "requests.csv")
    rows = []
    for row in read_rows(kvsim.folder / "requests.csv"):
        arrival = int(row["arrival_ns"])
        ends = {"ttft_ms": row["first_token_ns"], "latency_ms": row["finish_ns"]}
        rows.append(
            {
                "timestamp": arrival / 1e6,
                "input_length": int(row["prompt_tokens"]),
                "output_length": int(row["output_tokens"]),
                **{column: (int(ends[column]) - arrival) / 1e6 for column in columns},
            }
        )
    return kvsim.trace(*rows, name=name)


def test_a_log_of_small_batches_predicts_large_ones(kvsim, trace):
    flags = ["--model", "qwen3-30b-a3b", "--gpu", "h100"]
    true = ["--step-time", "roofline:1.5,1.1,1.3,0.9,1.3,0.7,3"]
    log = write_log(kvsim, "log.jsonl", ["ttft_ms", "latency_ms"], trace, *flags, *true)
    result = kvsim.json("calibrate", log, *flags)
    assert result["held_out"]["requests"] == 20
    assert abs(result["held_out"]["errors"]["tpot_ms"]["mean_error"]) < 0.03

    heavier = ["run", trace, *flags, "--rate-scale", 10]
    real = means(kvsim.json(*heavier, *true))
    assert means(kvsim.json(*heavier)) != pytest.approx(real, rel=0.1)
    predicted = means(kvsim.json(*heavier, "--step-time", result["step_time"]))
    assert predicted == pytest.approx(real, rel=0.1)


def test_latencies_alone_are_enough(kvsim, trace):
    flags = [*SMALL, "--gpu", "h100"]
    log = write_log(kvsim, "log.jsonl", ["latency_ms"], trace, *flags, "--step-time-scale", 1.4)
    result = kvsim.json("calibrate", log, *flags)
    assert result["errors"]["ttft_ms"] is None
    assert result["before"]["errors"]["e2e_ms"]["mean_error"] < -0.25
    assert abs(result["errors"]["e2e_ms"]["mean_error"]) < 0.01


def test_held_out_requests_show_a_server_that_slowed_down(kvsim):
    row = {"input_length": 100, "output_length": 101}
    log = kvsim.trace(
        *({**row, "timestamp": 9000 * i, "latency_ms": 1000 if i < 8 else 2000} for i in range(12))
    )
    held_out = kvsim.json("calibrate", log, *SMALL)["held_out"]["errors"]["e2e_ms"]
    assert held_out["mean_error"] == pytest.approx(-0.5, abs=0.01)


def test_a_linear_step_time_stays_linear(kvsim, trace):
    log = write_log(kvsim, "log.jsonl", ["latency_ms"], trace, *SMALL)
    result = kvsim.json("calibrate", log, *SMALL, "--step-time", "linear:9000000,60000,200")
    assert result["step_time"].startswith("linear:")
    assert abs(result["errors"]["e2e_ms"]["mean_error"]) < 0.01


def test_a_trace_without_times_cannot_calibrate(kvsim, trace):
    assert "no request has a measured time" in kvsim.error("calibrate", trace, *SMALL)


def test_a_spreadsheet_export_calibrates_alike(kvsim, trace):
    kvsim("run", trace, *SMALL, "--gpu", "l40s", "--requests-out", "clean.csv")
    header, rows = (kvsim.folder / "clean.csv").read_text().replace(",", ";").split("\n", 1)
    kvsim.write("saved.csv", f"\ufeffMy run\n{header.upper()}\n;;\n{rows}".replace("\n", "\r\n"))
    clean, saved = (
        kvsim.json("calibrate", name, "--trace", trace, *SMALL)
        for name in ("clean.csv", "saved.csv")
    )
    assert saved == clean


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("60,0,5,9", "m.csv:2: request must be a row of the trace"),
        ("0,0,5,9\n0,0,5,9", "m.csv:3: request 0 is listed twice"),
        ("0,7,5,9", "m.csv:2: first_token_ns must come after"),
        ("0,0,soon,9", "m.csv:2: first_token_ns must be a number"),
        ("0,0,,", "no row has a request that finished"),
    ],
)
def test_bad_measurements_are_named(kvsim, trace, rows, message):
    kvsim.write("m.csv", f"request,arrival_ns,first_token_ns,finish_ns\n{rows}\n")
    assert message in kvsim.error("calibrate", "m.csv", "--trace", trace, *SMALL)


def test_the_default_step_time_says_what_it_assumes(kvsim, trace):
    result = kvsim.json("run", trace, "--layers", 2, "--kv-heads", 1, "--head-dim", 8)
    assert "h100 (assumed" in result["clock"]["description"]
    assert "8B parameters (assumed" in result["clock"]["description"]
    assert result["requests"]["finished"] == 60


def test_a_result_states_its_range_and_what_was_never_measured(kvsim, trace):
    within = kvsim.json("run", trace, *SMALL, "--gpu", "h100")["clock"]
    outside = kvsim.json("run", trace, *SMALL, "--gpu", "l4", "-pp", 2)["clock"]
    assert within["outside_measured"] == []
    assert outside["outside_measured"] == ["l4", "pipeline parallelism"]
    assert "never measured: l4" in outside["description"]
    near, far = (each["expected_range"]["tpot"] for each in (within, outside))
    assert far["low"] < near["low"] < 1 < near["high"] < far["high"]
    given = kvsim.json("run", trace, *SMALL, "--step-time", "fixed:50,10")["clock"]
    assert given["expected_range"] is None


def test_time_outside_the_engine_delays_clients_and_no_step(kvsim, trace):
    inside, seen = (
        kvsim.json("run", trace, *SMALL, "--step-time", f"roofline:1,1,1,1,1,1,{factor}")
        for factor in (0, 1)
    )
    assert 1 < means(seen)[0] - means(inside)[0] < 30
    assert means(seen)[1] == pytest.approx(means(inside)[1])


def test_every_public_config_replays(kvsim, trace, shared):
    for config in (shared / "models").glob("*.json"):
        result = kvsim.json("run", trace, "--model", config, "--max-model-len", 4096)
        assert result["requests"]["finished"] == 60, config.name


@pytest.fixture
def rtx_4090(shared):
    """The run's folder, its flags, and its real means."""
    folder = shared / "gpu-runs" / "rtx4090-llama-3.1-8b"
    flags = ["--model", "llama-3.1-8b", "--trace-block-size", 16, *RTX_4090.split()]
    return folder, flags, [65_456.6, 32.4, 86_578.3]


def test_the_roofline_follows_an_rtx_4090(kvsim, rtx_4090):
    folder, flags, real = rtx_4090
    result = kvsim.json("run", folder / "trace.jsonl.gz", *flags)
    assert means(result) == pytest.approx(real, rel=0.1)


def test_calibration_brings_an_rtx_4090_within_one_percent(kvsim, rtx_4090):
    folder, flags, real = rtx_4090
    trace = folder / "trace.jsonl.gz"
    fitted = kvsim.json("calibrate", folder / "requests.csv", "--trace", trace, *flags)
    flags += ["--step-time", fitted["step_time"], "--steps-out", "steps.csv"]
    result = kvsim.json("run", trace, *flags)
    assert means(result) == pytest.approx(real, rel=0.01)

    steps = read_rows(kvsim.folder / "steps.csv")
    starts = [int(step["start_ns"]) for step in steps]
    usable = 2587 * result["pool"]["block_bytes"]
    errors = []
    for sample in read_rows(folder / "timeseries.csv"):
        time = float(sample["t"]) * 1e9
        step = steps[bisect.bisect(starts, time) - 1]
        allocated = int(step["allocated_bytes"]) if time < result["simulated_ns"] else 0
        errors.append(abs(100 * allocated / usable - float(sample["kv_cache_pct"])))
    assert sum(errors) / len(errors) < 2.5


def test_the_roofline_follows_two_gpus_over_pcie(kvsim, shared):
    config = json.loads((shared / "models" / "Qwen--Qwen3-32B-FP8.json").read_text())
    del config["quantization_config"]
    flags = "--gpu rtx-pro-6000 -tp 2 --gpu-memory-utilization 0.9 --max-num-seqs 128"
    result = kvsim.json(
        "run",
        shared / "gpu-runs" / "rtxpro6000x2-qwen3-32b" / "trace.jsonl.gz",
        *["--model", kvsim.write("config.json", json.dumps(config)), *flags.split()],
        *["--max-num-batched-tokens", 2048, "--trace-block-size", 16],
    )
    assert means(result) == pytest.approx([36_905.2, 80.3, 90_408.1], rel=0.1)


def test_a_scaled_step_time_says_so(kvsim, trace):
    result = kvsim.json("run", trace, *SMALL, "--gpu", "h100", "--step-time-scale", 1.5)
    assert result["clock"]["description"] == "roofline for h100, times 1.5"
