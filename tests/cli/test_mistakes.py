"""What people get wrong at first, and what they are told."""

import pytest

LLAMA = ("--model", "llama-3.1-8b")


@pytest.fixture
def trace(kvsim):
    return kvsim.trace((100, 10), (200, 10, 5))


def test_an_unknown_model_says_how_to_get_one(kvsim):
    message = kvsim.error("size", "--model", "Qwen/Qwen3-32B-FP8")
    assert "if it is a quantised qwen3-32b, name that and add --quantization" in message
    assert "fetch the model's config.json" in message


def test_a_file_of_another_kind_is_told_from_a_broken_one(kvsim, trace):
    table = kvsim.write("t.csv", "time,prompt\n" + "10:00:00,5\n" * 20_000)
    assert "t.csv:1: expected a JSON object" in kvsim.error("size", "--model", table)
    assert "trace.jsonl:1: not valid TOML" in kvsim.error("check", trace)


def test_a_host_tier_takes_a_size_with_its_unit(kvsim, trace):
    result = kvsim.json("run", trace, *LLAMA, "--kv-offloading-size", "512MiB")
    assert result["settings"]["kv-offloading-size"] == 0.5
    assert result["offload"]["capacity_bytes"] == 2**29


def test_a_trace_named_twice_gives_a_warning(kvsim, trace):
    stats = kvsim.json("trace", "stats", trace.parent, trace.name)
    assert stats["requests"] == 4
    assert any("named more than once" in warning for warning in stats["warnings"])
