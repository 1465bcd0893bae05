"""`kvsim size`: the worked examples, faults reported in other calculators, and engines' logs."""

import csv
import json

import pytest

GIB = 2**30


def uniform(layers, kv_heads):
    return ["--layers", layers, "--kv-heads", kv_heads, "--head-dim", 128]


def logical(result):
    return [row["logical_bytes"] / GIB for row in result["rows"]]


@pytest.mark.parametrize(
    ("flags", "gib"),
    [
        ([*uniform(40, 40), "--tokens", "2048", "--batch", "1,16,32"], [1.5625, 25, 50]),
        (["--model", "llama-2-13b", "--tokens", "8192", "--batch", "1,32"], [6.25, 200]),
        ([*uniform(32, 32), "--tokens", "4096"], [2]),
        ([*uniform(32, 32), "--tokens", "4096", "--kv-cache-dtype", "fp8"], [1]),
        ([*uniform(32, 32), "--tokens", "4096", "--kv-cache-dtype", "int8"], [1]),
        ([*uniform(32, 32), "--tokens", "4096", "--kv-cache-dtype", "int4"], [0.5]),
        ([*uniform(32, 32), "--tokens", "32768"], [16]),
        ([*uniform(32, 8), "--tokens", "32768"], [4]),
        ([*uniform(32, 1), "--tokens", "32768"], [0.5]),
        (
            [*uniform(32, 8), "--tokens", "8K,32K,128K", "--batch", "1,8,32"],
            [1, 8, 32, 4, 32, 128, 16, 128, 512],
        ),
        ([*uniform(32, 8), "--lengths", "4096,8192,16384"], [3.5]),
        (["--model", "qwen2.5-7b", "--tokens", "32768"], [1.75]),
    ],
)
def test_logical_bytes(kvsim, flags, gib):
    assert logical(kvsim.json("size", *flags)) == gib


@pytest.mark.parametrize(("kv_heads", "sequences"), [(40, 34), (8, 172)])
def test_the_pool_is_what_the_weights_leave(kvsim, kv_heads, sequences):
    gpu = "--gpu-memory 80GiB --gpu-memory-utilization 1 --weights 26GiB --overhead 0"
    result = kvsim.json("size", *uniform(40, kv_heads), *gpu.split(), "--tokens", 2048)
    row = result["rows"][0]
    assert result["pool"]["bytes"] == 54 * GIB
    assert row["ideal_sequences"] == sequences
    assert row["total_gpu_bytes"] == row["allocated_bytes"] + 26 * GIB


def test_the_unused_block_costs_a_sequence_that_would_just_fit(kvsim):
    pool = ["--kv-cache-memory-bytes", "20GiB"]
    result = kvsim.json("size", *uniform(32, 8), *pool, "--tokens", 32768, "--batch", "4,5")
    assert result["pool"]["token_slots"] == 163_840
    assert [(r["ideal_sequences"], r["paged_sequences"], r["fits"]) for r in result["rows"]] == [
        (5, 4, True),
        (5, 4, False),
    ]


def test_a_window_holds_the_blocks_that_it_touches(kvsim):
    flags = [*uniform(1, 1), "--sliding-window", 32, "--tokens", "17,160,161", "--block-size", 16]
    assert [row["blocks"] for row in kvsim.json("size", *flags)["rows"]] == [2, 2, 3]


@pytest.mark.parametrize(
    ("flags", "bytes_per_token"),
    [
        ("llama-2-13b", 819_200),
        ("qwen2.5-7b", 57_344),
        ("deepseek-v3", 70_272),
        ("deepseek-v3 --tensor-parallel-size 8", 70_272),
        ("qwen3-32b --tensor-parallel-size 4", 65_536),
        ("gpt-oss-120b", 73_728),
        ("deepseek-v3.2 --kv-cache-dtype fp8", 48_068),
        ("llama-3.1-8b --pipeline-parallel-size 2", 65_536),
    ],
)
def test_bytes_per_token(kvsim, flags, bytes_per_token):
    assert kvsim.json("size", "--model", *flags.split())["bytes_per_token"] == bytes_per_token


def test_a_stated_head_width_is_used(kvsim):
    config = {
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "hidden_size": 2560,
    }
    path = kvsim.write("config.json", json.dumps(config))
    assert kvsim.json("size", "--model", path)["bytes_per_token"] == 147_456


@pytest.mark.parametrize(
    ("flags", "payload"),
    [
        ("gpt-oss-120b --tokens 1000", 41_582_592),
        ("gpt-oss-20b --tokens 131072", 3_224_371_200),
        ("deepseek-v3.2 --kv-cache-dtype fp8 --tokens 1", 46_848),
    ],
)
def test_payload(kvsim, flags, payload):
    assert kvsim.json("size", "--model", *flags.split())["rows"][0]["logical_bytes"] == payload


def test_state_counts_against_concurrency(kvsim):
    flags = "--num-gpu-blocks-override 1487 --no-enable-prefix-caching --max-model-len 32768"
    result = kvsim.json(
        "size", "--model", "qwen3.5-27b", "--engine-version", "0.33", *flags.split()
    )
    assert result["pool"]["block_size"] == 784
    assert result["pool"]["token_slots"] is None
    assert (result["rows"][0]["blocks"], result["rows"][0]["paged_sequences"]) == (42 + 3, 33)


def test_quantization_shrinks_only_weights_that_are_16_bit(kvsim):
    def size(command):
        result = kvsim.json("size", "--serve", f"vllm serve {command}")
        return result["weights_bytes"], result["bytes_per_token"]

    tables = 2 * 128_256 * 4096 * 2
    whole, per_token = size("llama-3.1-8b")
    assert size("llama-3.1-8b -q fp8") == (tables + (whole - tables) // 2, per_token)
    assert size("deepseek-v3 --quantization fp8") == size("deepseek-v3")
    assert size("gpt-oss-120b --quantization mxfp4") == size("gpt-oss-120b")
    assert "give --weights" in kvsim.error("size", "--serve", "vllm serve llama-3.1-8b -q gptq")


def test_no_pool_is_called_unbounded(kvsim):
    assert "unbounded" in kvsim("size", "--model", "llama-3.1-8b").stdout
    assert kvsim.json("size", "--model", "llama-3.1-8b")["pool"]["bytes"] is None


def test_the_length_limit_falls_to_what_the_pool_holds(kvsim):
    flags = ["size", "--model", "llama-3.1-8b", "--num-gpu-blocks-override", 26]
    result = kvsim.json(*flags)
    assert result["settings"]["max-model-len"] == 1600
    assert "the most that the pool holds" in result["warnings"][0]
    assert "lower --max-model-len to 1600" in kvsim.error(*flags, "--max-model-len", 1601)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("", "name a model"),
        ("--model llama-3.1-8b --layers 2", "one or the other"),
        ("--model llama-3.1-70b --gpu l40s", "raise --tensor-parallel-size"),
        ("--model llama-3.1-8b --gpu h1000", "h100"),
        ("--model llama-3.1-8b --tokens 0", "--tokens takes whole numbers"),
        ("--model llama-3.1-8b --tokens 100m --batch 100m", "64 PiB"),
        ("--model llama-3.1-8b --num-gpu-blocks-override 1t", "64 PiB"),
        ("--layers 2 --kv-heads 1 --head-dim 8 --gpu h100", "give --weights"),
    ],
)
def test_errors_say_what_to_do(kvsim, flags, advice):
    assert advice in kvsim.error("size", *flags.split())


def test_its_settings_repeat_the_result(kvsim):
    first = kvsim.json("size", "--model", "gpt-oss-120b", "--gpu", "h200", "-tp", 2, "-pp", 2)
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in first["settings"].items())
    second = kvsim.json("size", "--config", kvsim.write("again.toml", "".join(lines)))
    assert (second["rows"], second["settings"]) == (first["rows"], first["settings"])


def test_a_written_layout_gives_the_same_result(kvsim):
    first = kvsim.json("size", "--model", "qwen3.5-27b", "--gpu", "h100", "--layout-out", "m.json")
    second = kvsim.json("size", "--model", "m.json", "--gpu", "h100")
    assert (second["rows"], second["pool"]) == (first["rows"], first["pool"])


def test_a_hub_id_is_found_in_the_local_cache(kvsim):
    repository = "hf/hub/models--acme--tiny"
    kvsim.write(f"{repository}/refs/main", "new")
    for revision, layers in (("old", 1), ("new", 2)):
        config = {"model_type": "llama", "num_hidden_layers": layers}
        kvsim.write(f"{repository}/snapshots/{revision}/config.json", json.dumps(config))
    result = kvsim.json("size", "--model", "acme/tiny", env={"HF_HOME": kvsim.folder / "hf"})
    assert result["bytes_per_token"] == 2 * 16_384


LOGGED_MODELS = {
    "L01": "meta-llama--Llama-3.1-8B.json",
    "L03": "Qwen--Qwen2.5-7B-Instruct.json",
    "L04": "meta-llama--Llama-3.1-8B.json",
    "L05": "meta-llama--Llama-3.1-70B.json",
    "L06": "meta-llama--Llama-3.1-8B.json",
    "L09": "deepseek-ai--DeepSeek-V2-Lite.json",
    "L12": "google--gemma-2-9b.json",
    "L13": "google--gemma-3-27b-it.json",
    "L14": "openai--gpt-oss-20b.json",
    "L16": "Qwen--Qwen3.5-27B.json",
}


@pytest.fixture
def logged(kvsim, shared):
    """Returns a row of the engines' logs, and a function that sizes its deployment."""

    def find(name):
        with (shared / "engine-logs.csv").open() as file:
            log = next(row for row in csv.DictReader(file) if row["id"] == name)
        flags = ["--model", shared / "models" / LOGGED_MODELS[name]]
        flags += ["-tp", log["tp"], "-pp", log["pp"], "--max-model-len", log["max_model_len"]]
        flags += ["--engine-version", "0.19"]
        flags += ["--kv-cache-dtype", "fp8" if log["kv_dtype"] == "fp8" else "auto"]
        flags += ["--max-num-batched-tokens", log["max_batched_tokens"] or 8192]
        return log, lambda *more: kvsim.json("size", *flags, *more)

    return find


# L06 logs the pool of pipeline stage 0, but stage 1 has less and rules; its own figure is used.
# L08 is left out: it logs 1.1% more bytes than its tokens take, for an unconfirmed reason.
@pytest.mark.parametrize("name", ["L01", "L03", "L04", "L05", "L06", "L09", "L12", "L13", "L14"])
def test_a_logged_pool_gives_the_logged_blocks(logged, name):
    log, size = logged(name)
    gib = 65.63 if name == "L06" else float(log["log_kv_gib_per_rank"])
    low, high = (
        size("--kv-cache-memory-bytes", int((gib + d) * GIB))["pool"] for d in (-0.005, 0.005)
    )
    # vLLM 0.19 logs tokens as blocks / groups x block size.
    per_group = int(log["log_blocks"] or int(log["log_tokens"]) // 16)
    assert low["blocks"] // low["groups"] <= per_group <= high["blocks"] // high["groups"]
    if log["log_concurrency"]:
        concurrency = float(log["log_concurrency"])
        assert low["max_concurrency"] - 0.005 <= concurrency <= high["max_concurrency"] + 0.005


def test_the_logged_blocks_of_a_state_model_give_its_concurrency(logged):
    log, size = logged("L16")
    # Prefix caching was off by default for state models in vLLM 0.19. It is on in 0.33, and each
    # of the three state groups then needs a second block and one for a checkpoint.
    off = size("--num-gpu-blocks-override", 1487, "--no-enable-prefix-caching")["pool"]
    assert off["blocks"] // off["groups"] * off["block_size"] == int(log["log_tokens"])
    assert round(off["max_concurrency"], 2) == float(log["log_concurrency"])
    assert size("--num-gpu-blocks-override", 1487)["pool"]["max_concurrency"] == 1487 / (40 + 3 * 3)


@pytest.mark.parametrize("name", ["L01", "L04", "L06", "L09", "L12", "L13", "L14"])
def test_estimated_weights_are_near_the_logged(logged, name):
    log, size = logged(name)
    tolerance = 0.1 if name == "L14" else 0.03  # vLLM pads the experts of gpt-oss
    expected = pytest.approx(float(log["weights_gib_per_rank"]), rel=tolerance)
    assert size()["weights_bytes"] / GIB == expected


@pytest.mark.parametrize("name", ["L04", "L05", "L09", "L12", "L13", "L14"])
def test_the_default_overhead_is_near_the_logged(logged, name):
    log, size = logged(name)
    usable = float(log["gpu_total_gib"]) * float(log["mem_fraction"])
    left = usable - float(log["weights_gib_per_rank"]) - float(log["log_kv_gib_per_rank"])
    assert size()["overhead_bytes"] / GIB == pytest.approx(left, abs=0.3)


def test_a_config_file_may_list_lengths_and_other_commands_pass_over_them(kvsim):
    kvsim.write("both.toml", 'model = "llama-3.1-8b"\ntokens = [2048, "8K"]\n')

    sized = kvsim.json("size", "--config", "both.toml")
    compared = kvsim.json("compare", kvsim.trace((16, 2)), "--config", "both.toml")

    assert [row["tokens"] for row in sized["rows"]] == [2048, 8192]
    assert list(compared["runs"][0]["varied"]) == ["block-size"]
