"""The roofline clock and `kvsim calibrate`, against made-up runs and against real GPUs."""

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


def test_a_clock_fitted_at_one_load_predicts_another(kvsim, root):
    trace = root / "traces" / "chat.jsonl"
    flags = ["--model", "llama-3.1-8b", "--num-gpu-blocks-override", 20_000]
    true = ["--step-time", "linear:9000000,60000,200"]
    kvsim("run", trace, *flags, *true, "--end", "60s", "--requests-out", "measured.csv")
    result = kvsim.json("calibrate", "measured.csv", "--trace", trace, *flags, "--end", "60s")
    assert not result["warnings"]
    lighter = ["run", trace, *flags, "--rate-scale", 0.5]
    predicted = means(kvsim.json(*lighter, "--step-time", result["step_time"]))
    assert predicted == pytest.approx(means(kvsim.json(*lighter, *true)), rel=0.05)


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


def test_the_default_clock_says_what_it_assumes(kvsim, trace):
    result = kvsim.json("run", trace, "--layers", 2, "--kv-heads", 1, "--head-dim", 8)
    assert "h100 (assumed" in result["clock"]["description"]
    assert "8B parameters (assumed" in result["clock"]["description"]
    assert result["requests"]["finished"] == 60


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
    result = kvsim.json("run", folder / "trace.jsonl.gz", *flags, "--steps-out", "steps.csv")
    assert means(result) == pytest.approx(real, rel=0.05)

    steps = read_rows(kvsim.folder / "steps.csv")
    starts = [int(step["start_ns"]) for step in steps]
    usable = 2587 * result["pool"]["block_bytes"]
    errors = []
    for sample in read_rows(folder / "timeseries.csv"):
        time = float(sample["t"]) * 1e9
        step = steps[bisect.bisect(starts, time) - 1]
        allocated = int(step["allocated_bytes"]) if time < result["simulated_ns"] else 0
        errors.append(abs(100 * allocated / usable - float(sample["kv_cache_pct"])))
    assert sum(errors) / len(errors) < 4


def test_calibration_brings_an_rtx_4090_within_one_percent(kvsim, rtx_4090):
    folder, flags, real = rtx_4090
    trace = folder / "trace.jsonl.gz"
    fitted = kvsim.json("calibrate", folder / "requests.csv", "--trace", trace, *flags)
    result = kvsim.json("run", trace, *flags, "--step-time", fitted["step_time"])
    assert means(result) == pytest.approx(real, rel=0.01)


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
    _, tpot, latency = means(result)
    assert tpot == pytest.approx(80.3, rel=0.2)
    assert latency == pytest.approx(90_408.1, rel=0.25)


def test_a_scaled_clock_says_so(kvsim, trace):
    result = kvsim.json("run", trace, *SMALL, "--gpu", "h100", "--step-time-scale", 1.5)
    assert result["clock"]["description"] == "roofline for h100, times 1.5"
