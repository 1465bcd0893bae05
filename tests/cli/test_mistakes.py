"""What people get wrong at first, and what they are told."""

import json
import os

import pytest

LLAMA = ("--model", "llama-3.1-8b")


@pytest.fixture
def trace(kvsim):
    return kvsim.trace((100, 10), (200, 10, 5))


def test_an_unknown_model_says_how_to_get_one(kvsim):
    message = kvsim.error("size", "--model", "Qwen/Qwen3-32B-W3A16")
    assert "if it is tuned or quantised from qwen3-32b, name that" in message
    assert "hf download Qwen/Qwen3-32B-W3A16 config.json" in message


def test_a_file_of_another_kind_is_told_from_a_broken_one(kvsim, trace):
    table = kvsim.write("t.csv", "time,prompt\n" + "10:00:00,5\n" * 20_000)
    assert "t.csv:1: expected a JSON object" in kvsim.error("size", "--model", table)
    assert "trace.jsonl:1: not valid TOML" in kvsim.error("check", trace)


def test_a_host_tier_takes_a_size_with_its_unit(kvsim, trace):
    result = kvsim.json("run", trace, *LLAMA, "--kv-offloading-size", "512MiB")
    assert result["settings"]["kv-offloading-size"] == 0.5
    assert result["offload"]["capacity_bytes"] == 2**29


def test_a_trace_named_twice_is_read_once_with_a_warning(kvsim, trace):
    stats = kvsim.json("trace", "stats", trace.parent, trace.name)
    assert stats["requests"] == 2
    assert any("named more than once" in warning for warning in stats["warnings"])


def test_a_setting_of_another_scheduler_is_pointed_out(kvsim, trace):
    warnings = kvsim.json("run", trace, *LLAMA, "--max-prefill-tokens", 512)["warnings"]
    assert "--max-prefill-tokens is ignored: only --engine sglang has it" in warnings


def test_a_size_without_its_unit_is_pointed_out(kvsim):
    hint = "--{} 20 is in bytes; for GiB write 20GiB".format
    for name in ("gpu-memory", "kv-cache-memory-bytes"):
        assert hint(name) in kvsim.error("size", *LLAMA, f"--{name}", 20)
    for name in ("weights", "overhead"):
        assert kvsim.json("size", *LLAMA, f"--{name}", 20)["warnings"] == [hint(name)]
        assert kvsim.json("size", *LLAMA, f"--{name}", 0)["warnings"] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("run", "--tp", 2), "did you mean -tp?"),
        (("run", "--max-len", 2), "did you mean --max-model-len?"),
        (("run", "--repeats", 2), "it belongs to compare, fit"),
        (("fit", "--require", "ttft.p99 < 2000"), "did you mean latency.ttft_ms.p99?"),
        (("fit", "--require", "ttft.p99 < 2s"), '"2s" is not a value of ttft.p99'),
        (("fit", "--require", "ledger.mean.waste_fraction <= 5"), "write 5%"),
    ],
)
def test_a_near_miss_names_what_was_meant(kvsim, trace, words, message):
    assert message in kvsim.error(words[0], trace, *LLAMA, *words[1:])


def test_a_trace_taken_for_a_condition(kvsim, trace):
    assert "before --require" in kvsim.error("fit", *LLAMA, "--require", "steps > 0", trace)


def test_a_study_refuses_a_model_in_a_pipe(kvsim, trace):
    os.mkfifo(kvsim.folder / "pipe")
    assert "give a file, not a pipe" in kvsim.error("compare", trace, "--model", "pipe")


def test_generate_refuses_rows_too_long_to_read_back(kvsim):
    flags = ("--prefix-tokens", "100m", "--trace-block-size", 1, "-o", "out.jsonl")
    assert "raise --trace-block-size" in kvsim.error("trace", "generate", "chat", *flags)


def test_the_default_length_limit_fits_a_contiguous_region(kvsim, trace):
    result = kvsim.json(
        "run", trace, *LLAMA, "--admission", "orca-max", "--num-gpu-blocks-override", 31
    )
    assert result["settings"]["max-model-len"] == 16 * 64  # of 30 usable blocks
    assert result["requests"]["finished"] == 2


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("run in.jsonl", "--model llama-3.1-8b --gpu h100"),
        ("size", "--model llama-3.1-8b --gpu h100 --tokens 1K,2K"),
        ("compare in.jsonl", "--model llama-3.1-8b --gpu l4,h100 --repeats 2"),
        ("fit in.jsonl", "--model llama-3.1-8b --require preemptions.total==0 steps>0"),
        ("curve in.jsonl", "--capacity-blocks 10,20 --block-size 128,256"),
        ("trace generate chat -o out.jsonl", "--requests 7 --turns 2"),
    ],
)
def test_the_settings_of_a_result_repeat_it(kvsim, command, flags):
    kvsim("trace", "generate", "burst", "--requests", 30, "-o", "in.jsonl")
    first = kvsim.json(*command.split(), *flags.split())
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in first["settings"].items())
    assert kvsim.json(*command.split(), "--config", kvsim.write("a.toml", "".join(lines))) == first


def test_repeats_are_jittered_even_if_the_jitter_is_given_as_zero(kvsim, trace):
    runs = kvsim.json("compare", trace, *LLAMA, "--jitter", 0, "--repeats", 3)["runs"]
    spread = runs[0]["spread"]["latency.ttft_ms.p99"]
    assert spread["min"] < spread["max"]


def test_a_share_of_no_gpu_asks_for_one(kvsim):
    serve = ("--serve", "vllm serve llama-3.1-8b --gpu-memory-utilization 0.8")
    assert "name the GPU with --gpu" in kvsim("size", *serve).stderr
    assert not kvsim("size", *serve, "--gpu", "h100").stderr


def test_a_run_that_serves_nothing_has_no_waste_to_show(kvsim, trace):
    report = kvsim("run", trace, *LLAMA, "--max-model-len", 16).stdout
    assert "No request held memory" in report


def test_a_long_name_is_cut_between_characters(kvsim, trace):
    scenario = f'name = "a{"é" * 200}"\ntrace = "{trace.name}"\nrequire = ["steps == 0"]'
    gate = kvsim.write("gate.toml", f"[[scenario]]\n{scenario}")
    kvsim("check", gate, *LLAMA, "--shrink", "small", status=1)
    assert (kvsim.folder / "small" / f"a{'é' * 99}.jsonl").exists()
