"""`size --with-vllm`. The tests that need the real vLLM run under tools/test-vllm."""

import json
import os
from pathlib import Path

import pytest

import kvsim

# A small Qwen3-Next, with a key that kvsim cannot know the meaning of.
CONFIG = {
    "architectures": ["Qwen3NextForCausalLM"],
    "model_type": "qwen3_next",
    "torch_dtype": "bfloat16",
    "num_hidden_layers": 4,
    "num_attention_heads": 16,
    "hidden_size": 2048,
    "num_experts": 16,
    "max_position_embeddings": 8192,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "kv_novelty": 2,
}


def test_a_refusal_points_to_vllm_which_needs_a_config(folder):
    (folder / "new.json").write_text(json.dumps(CONFIG))

    with pytest.raises(kvsim.Error, match="--with-vllm"):
        kvsim.size(model="new.json")
    with pytest.raises(kvsim.Error, match="needs the model's own config"):
        kvsim.size(model="llama-3.1-8b", with_vllm=True)


@pytest.mark.skipif("KVSIM_VLLM" not in os.environ, reason="needs the real vLLM: tools/test-vllm")
def test_vllm_plans_a_model_that_kvsim_refuses_and_its_layout_replays(folder, command):
    (folder / "new.json").write_text(json.dumps(CONFIG))
    (folder / "kvsim").symlink_to(Path(kvsim.__file__).parent)  # lent to vLLM's environment
    python = Path(os.environ["KVSIM_VLLM"], "bin/python")

    done = command("size --model new.json --with-vllm --layout-out plan.json --json", 0, python)
    pool = json.loads(done.stdout)["pool"]
    run = kvsim.run("chat.jsonl", model="plan.json").summary

    assert (pool["block_size"], pool["groups"], pool["blocks_per_request"]) == (576, 4, 15 + 3 * 3)
    assert run["pool"]["block_bytes"] == pool["block_bytes"] == 576 * 2048
