"""--serve with files, and the prefill scope, through the command."""

import pytest

COMPOSE = """
services:
  llm:
    image: vllm/vllm-openai:v0.33.0
    env_file: secrets.env
    volumes: ["./vllm.yaml:/etc/vllm.yaml:ro"]
    command: llama-3.1-8b --config /etc/vllm.yaml -tp ${GPUS:-1} --api-key ${KEY}
"""
LOG = """
INFO vLLM API server version 0.33.0
INFO non-default args: {'model': 'llama-3.1-8b', 'max_model_len': 8192}
%s
INFO GPU KV cache size: 952,032 tokens
"""


def test_a_compose_file_is_read_with_the_files_beside_it(kvsim):
    kvsim.write("app/compose.yml", COMPOSE)
    kvsim.write("app/.env", "GPUS=2\nKEY='hush'\n")
    kvsim.write("app/secrets.env", "HF_TOKEN=hush\n")
    kvsim.write("app/vllm.yaml", "max-num-seqs: 7\n")
    flags = ("run", kvsim.trace((8, 1)), "--gpu", "h100", "--serve", "@app/compose.yml")
    settings = kvsim.json(*flags)["settings"]
    assert (settings["tensor-parallel-size"], settings["max-num-seqs"]) == (2, 7)
    assert settings["block-size"] == 16
    done = kvsim(*flags, "--json", "--html", "out.html")
    assert "hush" not in done.stdout + done.stderr + (kvsim.folder / "out.html").read_text()
    kvsim.error(*flags, "--html", "app/vllm.yaml")


@pytest.mark.parametrize("memory", ["INFO Available KV cache memory: 116.21 GiB", ""])
def test_a_log_gives_its_pool_to_the_token(kvsim, memory):
    result = kvsim.json("size", "--serve", "@-", input=LOG % memory)
    assert result["pool"]["token_capacity"] == 952_032


def test_an_older_log_counts_the_tokens_of_one_group(kvsim):
    log = """INFO vLLM API server version 0.10.1
INFO non-default args: {'model': 'openai/gpt-oss-120b'}
INFO GPU KV cache size: 145,632 tokens
"""
    pool = kvsim.json("size", "--serve", "@-", input=log)["pool"]
    assert (pool["blocks"], pool["token_capacity"]) == (145_632 // 16 * 2, 145_632)


def test_the_prefill_side_is_a_flag_or_a_table_and_can_be_swept(kvsim):
    kvsim.write("a.toml", "prefill-replicas = 1\n[prefill]\nmax-num-seqs = 3\n")
    flags = (kvsim.trace((8, 2)), "--model", "llama-3.1-8b", "--gpu", "h100", "--config", "a.toml")
    assert kvsim.json("run", *flags)["settings"]["prefill.max-num-seqs"] == 3
    runs = kvsim.json("compare", *flags, "--prefill.tensor-parallel-size", "1,2")["runs"]
    assert [run["varied"]["prefill.tensor-parallel-size"] for run in runs] == [1, 2]


def test_a_hub_id_that_is_not_cached_gets_its_download_line(kvsim):
    message = kvsim.error("size", "--model", "acme/tiny", env={"HF_HOME": kvsim.folder})
    assert "hf download acme/tiny config.json model.safetensors.index.json" in message


def test_redundant_experts_weigh_what_the_others_do(kvsim):
    def weights(copies):
        serve = f"vllm serve qwen3-30b-a3b --eplb-config.num_redundant_experts {copies}"
        return kvsim.json("size", "--serve", serve)["settings"]["weights"]

    one_expert = 48 * 3 * 2048 * 768 * 2  # layers, matrices, their sides, bytes
    assert weights(32) - weights(0) == pytest.approx(32 * one_expert, rel=0.001)


def test_a_scenarios_server_wins_over_the_defaults_and_loses_to_its_own_keys(kvsim):
    kvsim.trace((8, 1))
    kvsim.write("up.sh", "vllm serve llama-3.1-8b --block-size 32 --max-model-len 64")
    kvsim.write(
        "s.toml",
        '[defaults]\ntrace = "trace.jsonl"\nblock-size = 16\n'
        '[[scenario]]\nname = "a"\nserve = "@up.sh"\nmax-model-len = 128\n'
        'require = ["pool.block_size == 32", "settings.max-model-len == 128"]\n',
    )
    kvsim("check", "s.toml")


def test_a_command_quoted_with_its_flag_is_not_echoed(kvsim):
    assert "hush" not in kvsim.error("size", "--serve vllm serve m --api-key hush")


def test_lora_slots_come_out_of_the_pool(kvsim):
    def pool(flags):
        return kvsim.json("size", "--gpu", "h100", "--serve", f"vllm serve llama-3.1-8b {flags}")

    plain, slotted = pool("")["pool"], pool("--enable-lora --max-loras 4")["pool"]
    assert plain["blocks"] - slotted["blocks"] == 4 * 80 // 8  # MiB in a slot, and in a block


def test_a_trace_with_more_adapters_than_slots_says_that_none_waits(kvsim):
    trace = kvsim.trace(*({"input_length": 8, "output_length": 1, "model": m} for m in "abc"))
    flags = ("run", trace, "--model", "llama-3.1-8b", "--enable-lora", "--max-loras")
    assert "3 models for 2 LoRA slots" in kvsim(*flags, 2).stderr
    assert "LoRA" not in kvsim(*flags, 3).stderr


@pytest.mark.parametrize(("page", "branches", "ahead"), [(1, 1, 16), (1, 4, 40), (16, 4, 256)])
def test_a_tree_of_drafts_holds_slots_for_every_branch(kvsim, page, branches, ahead):
    """Twice the larger of the 8 verified tokens, and 5 steps (or 2 pages) for each branch."""
    result = kvsim.json(
        *("run", kvsim.trace((64, 2)), "--model", "llama-3.1-8b", "--engine", "sglang"),
        *("--speculative-method", "eagle", "--num-speculative-tokens", 7, "--block-size", page),
        *("--speculative-num-steps", 5, "--speculative-eagle-topk", branches),
        "--no-async-scheduling",
    )
    token_bytes = 33 * 4096
    assert result["ledger"]["peak"]["allocated_bytes"] == (64 + ahead) * token_bytes
