"""`size` pages a model as the real vLLM planned it, and refuses a server that would not start."""

import csv
import json
import shlex
from pathlib import Path

import pytest

GIB = 2**30
FACTS = ("block_size", "block_bytes", "groups", "blocks_per_request", "max_model_len")
MTP = """--speculative-config '{"method": "mtp", "num_speculative_tokens": %d}'"""
FP4_INDEX = """--attention-config '{"indexer_kv_dtype": "mxfp4"}'"""
FP4_INDEX_AS_IN_RECIPES = "--attention_config.use_fp4_indexer_cache=True"
SKIP = "--kv-cache-dtype fp8 --kv-cache-dtype-skip-layers"
CONFIGS = Path(__file__).parent / "configs"

# What vLLM's own code planned for the configs of these built-in models.
PLANS = [
    ("0.36", "h100", "llama-3.1-8b", (64, 8388608, 1, 2048, 131072)),
    ("0.33", "h100", "llama-3.1-8b", (16, 2097152, 1, 8192, 131072)),
    ("0.33", "b200", "deepseek-v3", (32, 2248704, 1, 5120, 163840)),
    (
        "0.36",
        "b200",
        "deepseek-v3 --attention-backend CUTLASS_MLA",
        (128, 8994816, 1, 1280, 163840),
    ),
    ("0.36", "h100", "deepseek-v3 -tp 8 " + MTP % 1, (64, 4571136, 1, 2560, 163840)),
    ("0.33", "h100", "deepseek-v3.2", (64, 5012736, 1, 2560, 163840)),
    ("0.36", "h100", "deepseek-v3.2 --kv-cache-dtype fp8", (64, 3076352, 1, 2560, 163840)),
    ("0.36", "b200", "deepseek-v3.2 --kv-cache-dtype fp8", (64, 2764032, 1, 2560, 163840)),
    ("0.36", "h100", "deepseek-v4-flash", (256, 1002240, 5, 10778, 1048576)),
    ("0.36", "a100-80gb", "deepseek-v4.1-flash -tp 8", (128, 117216, 9, 9124, 1048576)),
    ("0.36", "h100", "deepseek-v4.1-flash", (64, 116928, 9, 20004, 1048576)),
    ("0.36", "b200", "deepseek-v4.1-flash -tp 4", (128, 152064, 7, 13338, 1048576)),
    ("0.33", "b200", "deepseek-v4.1-flash -tp 4", (128, 136224, 7, 13338, 1048576)),
    ("0.36", "h100", "deepseek-v4.1-flash --block-size 256", (256, 9884160, 4, 5131, 1048576)),
    ("0.36", "b200", "deepseek-v4.1-flash --block-size 256", (256, 405504, 5, 7184, 1048576)),
    ("0.36", "h100", "deepseek-v4.1-flash --block-size 256 -pp 2", (256, 304128, 4, 5643, 1048576)),
    ("0.36", "h100", "deepseek-v4-pro --block-size 512", (512, 2920320, 5, 8730, 1048576)),
    ("0.36", "b200", "glm-5.2 -tp 8 " + MTP % 3, (64, 3098112, 1, 16384, 1048576)),
    ("0.36", "h100", "kimi-k2 -tp 8 -dcp 8", (64, 4497408, 1, 256, 131072)),
    ("0.36", "h100", "kimi-k3 -tp 8 -pp 2", (768, 11501568, 4, 1375, 1048576)),
    ("0.33", "h100", "minimax-m3", (128, 17596416, 1, 8192, 1048576)),
    ("0.36", "h100", "gemma-3-27b -pp 2", (64, 2621440, 7, 4454, 131072)),
    ("0.36", "a100-80gb", "gemma-4-26b-a4b", (64, 2621440, 6, 2523, 262144)),
    ("0.33", "b200", "gemma-4-26b-a4b", (64, 2621440, 6, 4693, 262144)),
    ("0.36", "h100", "qwen3.5-27b " + MTP % 2, (832, 57933824, 4, 331, 262144)),
    ("0.33", "a100-80gb", "qwen3.5-27b", (784, 51380224, 4, 341, 262144)),
    ("0.36", "h100", "qwen3.8-flash-next -tp 4 " + MTP % 3, (832, 11767808, 6, 341, 262144)),
    ("0.36", "b200", f"deepseek-v4-flash -tp 4 {FP4_INDEX}", (256, 917568, 5, 17434, 1048576)),
    (
        "0.36",
        "h100",
        "deepseek-v4-flash --disable-hybrid-kv-cache-manager",
        (256, 83480832, 1, 4096, 1048576),
    ),
    ("0.36", "h100", "minimax-m3 -tp 4 " + MTP % 1, (128, 6488064, 1, 8192, 1048576)),
    (
        "0.36",
        "rtx-pro-6000",
        "glm-5.3-flash -tp 8 --max-model-len 40000 " + MTP % 3,
        (1024, 6893568, 6, 65, 40000),
    ),
    (
        "0.36",
        "rtx-pro-6000",
        f"gemma-3-1b -tp 2 {SKIP} sliding_window --block-size 256 --max-model-len 2000",
        (256, 524288, 7, 110, 2000),
    ),
    (
        "0.36",
        "b200",
        f"gemma-4-26b-a4b -tp 4 {SKIP} 0 3 --block-size 32",
        (32, 131072, 16, 19693, 262144),
    ),
    ("0.36", "h100", f"deepseek-v2-lite {SKIP} 0 3", (64, 1069056, 1, 2560, 163840)),
    ("0.36", "h100", f"deepseek-v2-lite {SKIP} 1 3", (128, 2138112, 1, 1280, 163840)),
    ("0.36", "h100", f"deepseek-v3.2 {SKIP} 0 61 {MTP % 1}", (128, 6380544, 1, 1280, 163840)),
    ("0.36", "rtx-pro-6000", f"deepseek-v3.2 {SKIP} 1 3", (128, 6152704, 1, 1280, 163840)),
    ("0.36", "h100", f"deepseek-v4-flash {SKIP} 0 3", (256, 1002240, 5, 10778, 1048576)),
    ("0.36", "b200", f"glm-5.3-flash -tp 4 {SKIP} 7 11", (2176, 16220160, 8, 501, 1048576)),
    ("0.36", "h100", f"kimi-k3 -tp 8 {SKIP} 3 7", (1536, 42467328, 4, 351, 1048576)),
    ("0.36", "h100", f"minimax-m3 {SKIP} 0 5", (128, 9863168, 1, 8192, 1048576)),
    ("0.36", "h100", f"mimo-v2-flash {SKIP} sliding_window", (64, 884736, 6, 9261, 262144)),
]

# The same from vLLM 0.36, for made-up models in configs/ that leave most keys to their classes.
FAMILY_PLANS = [
    ("h100", "step5", "", (64, 417792, 5, 4892, 262144)),
    ("h100", "step5", "-tp 4 " + MTP % 3, (64, 104448, 7, 5427, 262144)),
    ("h100", "hy-v4-flash", "", (256, 607104, 5, 1226, 262144)),
    ("h100", "hy-v4-flash", "--kv-cache-dtype fp8 --block-size 64", (64, 83968, 6, 5916, 262144)),
    ("h100", "inkling2", "-tp 4", (64, 131072, 12, 33465, 1048576)),
    ("h100", "inkling2-loop", "", (64, 786432, 8, 25403, 1048576)),
    ("h100", "ergo", "", (64, 2097152, 4, 1027, 16384)),
    ("h100", "dory", "", (64, 786432, 3, 386, 8192)),
    ("h100", "kimi-sparse", "-tp 2", (1536, 1385472, 4, 180, 262144)),
    ("b200", "kimi-sparse", FP4_INDEX, (4096, 2820096, 4, 73, 262144)),
    ("h100", "sarvam", "", (64, 2359296, 1, 64, 4096)),
    ("h100", "sarvam-as-deepseek", "", (64, 100663296, 1, 64, 4096)),
    ("h100", "minicpm3", "", (64, 60948480, 1, 512, 32768)),
    ("h100", "dots3", "", (64, 835584, 2, 1289, 65536)),
    ("h100", "dots3", "--disable-hybrid-kv-cache-manager", (64, 1427456, 1, 1024, 65536)),
    ("h100", "mistral-large-4", "", (64, 402432, 1, 4096, 262144)),
    ("h100", "mistral-large-4", f"{SKIP} 0 2", (128, 614400, 1, 2048, 262144)),
    ("b200", "mistral-large-4", f"{SKIP} 0", (128, 550912, 1, 2048, 262144)),
    ("b200", "nemotron4", f"-tp 4 --kv-cache-dtype fp8 {MTP % 3}", (896, 2752512, 3, 305, 262144)),
    ("h100", "dots3", "-tp 8 " + MTP % 2, (64, 591872, 3, 1554, 65536)),
    ("b200", "nemotron4", "", (1856, 7143424, 4, 151, 262144)),
    ("h100", "hrm", "", (64, 14155776, 1, 256, 16384)),
    ("h100", "unlimited-ocr", "", (64, 3932160, 1, 512, 32768)),
    ("h100", "unlimited-ocr-2", "-tp 2", (64, 2359296, 1, 512, 32768)),
    ("h100", "voxtral-realtime", "", (64, 67108864, 2, 309, 131072)),
    ("b200", "flint", "", (64, 393216, 3, 5138, 262144)),
    ("h100", "rnj-1", "--attention-backend TRITON_ATTN", (64, 524288, 4, 3715, 163840)),
    ("h100", "pangu-sinks", "", (64, 1310720, 1, 2048, 131072)),
    ("h100", "ling", "", (256, 589824, 6, 1039, 262144)),
    ("h100", "hy-v4-flash", f"{SKIP} 1 3", (512, 4156416, 3, 547, 262144)),
    ("h100", "kimi-sparse", f"{SKIP} 3", (3072, 3953664, 4, 95, 262144)),
]


def planned(kvsim, version, gpu, command):
    flags = ("--engine-version", version, "--gpu", gpu, "--kv-cache-memory-bytes", 2**40)
    pool = kvsim.json("size", *flags, "--serve", "vllm serve " + command)["pool"]
    return tuple(pool[fact] for fact in FACTS)


@pytest.mark.parametrize(("version", "gpu", "command", "facts"), PLANS)
def test_a_built_in_model_is_paged_as_vllm_planned_it(kvsim, version, gpu, command, facts):
    assert planned(kvsim, version, gpu, command) == facts


def serving(config, flags=""):
    return f"{shlex.quote(str(CONFIGS / config))}.json {flags}"


@pytest.mark.parametrize(("gpu", "config", "flags", "facts"), FAMILY_PLANS)
def test_a_family_is_paged_as_vllm_planned_it(kvsim, gpu, config, flags, facts):
    assert planned(kvsim, "0.36", gpu, serving(config, flags)) == facts


def test_the_older_switch_for_four_bit_index_keys_means_mxfp4(kvsim):
    plans = [
        planned(kvsim, "0.36", "b200", f"deepseek-v4-flash {flag}")
        for flag in (FP4_INDEX, FP4_INDEX_AS_IN_RECIPES, "")
    ]

    assert plans[0] == plans[1] != plans[2]


@pytest.mark.parametrize(
    ("version", "command", "reason"),
    [
        ("0.36", f"deepseek-v4-flash {FP4_INDEX}", "cannot keep mxfp4 keys on this GPU"),
        ("0.36", serving("dory", f"{SKIP} 0 3"), "size --with-vllm"),
        ("0.36", serving("dots3", "--kv-cache-dtype fp8"), "kernels of its own"),
        ("0.36", f"qwen3.5-27b {SKIP} 0 3 {MTP % 1}", "and its drafter"),
        ("0.36", "minimax-m3 --kv-cache-dtype int8_per_token_head", "kernels of its own"),
        ("0.33", serving("kimi-sparse"), "give --engine-version 0.36"),
    ],
)
def test_a_plan_that_is_not_known_is_refused(kvsim, version, command, reason):
    flags = ("--engine-version", version, "--gpu", "h100", "--kv-cache-memory-bytes", 2**40)

    assert reason in kvsim.error("size", *flags, "--serve", "vllm serve " + command)


def test_a_pasted_ling_needs_its_remote_code(kvsim):
    keys = {"model_type": "bailing_hybrid", "architectures": ["BailingMoeV2_5ForCausalLM"]}
    config = kvsim.write("ling.json", json.dumps(keys | {"layer_group_size": 6, "head_dim": 128}))
    command = f"vllm serve {config} --max-num-seqs 8"

    without = kvsim.json("size", "--serve", command)

    assert "--trust-remote-code" in str(without["warnings"])
    assert without["state_bytes"] == 35 * 32 * 64 * 64 * 2
    assert kvsim.json("size", "--serve", command + " --trust-remote-code")["state_bytes"] == (
        35 * 32 * 128 * 128 * 2
    )


def test_mtp_stops_at_the_positions_of_yarn(kvsim):
    yarn = {"type": "yarn", "original_max_position_embeddings": 4096, "factor": 4}
    keys = {"model_type": "deepseek_v3", "max_position_embeddings": 65536, "rope_scaling": yarn}
    config = kvsim.write("long.json", json.dumps(keys | {"num_nextn_predict_layers": 1}))
    mtp = ("--speculative-method", "mtp", "--num-speculative-tokens", 1)

    def size(*flags):
        return kvsim.json("size", "--model", config, *flags)

    assert size()["pool"]["max_model_len"] == 65536
    assert size(*mtp)["pool"]["max_model_len"] == 4 * 4096
    assert size(*mtp, "--max-model-len", 8192)["pool"]["max_model_len"] == 8192
    assert "sets --max-model-len to 16384" in str(size(*mtp, "--max-model-len", 20000)["warnings"])
    assert size(*mtp, "--engine-version", "0.33")["pool"]["max_model_len"] == 65536


def test_hrm_takes_whole_prompts_and_caches_none_whatever_is_given(kvsim):
    flags = ("--model", CONFIGS / "hrm.json", "--enable-prefix-caching")
    trace = kvsim.trace((1024, 1, 0, [1, 2]), (1024, 1, 90_000, [1, 2]))
    run = kvsim.json("run", trace, *flags, "--max-num-batched-tokens", 512)

    assert (run["steps"], run["tokens"]["hit"]) == (2, 0)
    assert "sets --max-num-batched-tokens to 16384" in str(run["warnings"])
    assert "sets --enable-prefix-caching to false" in str(run["warnings"])


@pytest.mark.parametrize(("gpu", "caches"), [("h100", True), ("a100-80gb", False)])
def test_a_slot_model_with_states_caches_only_on_flashinfers_kernel(kvsim, gpu, caches):
    keys = {"architectures": ["Qwen3_5ForSlotDecision"], "model_type": "qwen3_5_text"}
    flags = ("--model", kvsim.write("slot.json", json.dumps(keys)), "--gpu", gpu)
    settings = kvsim.json("run", kvsim.trace((10, 1)), *flags)["settings"]

    assert settings["enable-prefix-caching"] is caches
    assert (settings["enable-chunked-prefill"], settings["max-model-len"]) == (False, 16384)


def test_an_output_window_bounds_what_a_long_answer_holds(kvsim):
    run = kvsim.json("run", kvsim.trace((100, 5000)), "--model", CONFIGS / "unlimited-ocr.json")

    # Two blocks of prompt, and 128 tokens that straddle three, with one more in flight.
    assert run["ledger"]["peak"]["allocated_bytes"] == (2 + 4) * run["pool"]["block_bytes"]


def test_an_output_window_is_not_offloaded(kvsim):
    flags = ("--model", CONFIGS / "unlimited-ocr.json", "--kv-offloading-size", 1)

    assert "output window" in kvsim.error("run", kvsim.trace((100, 5)), *flags)


def test_voxtrals_encoder_is_replayed_in_the_same_pool(kvsim):
    run = kvsim.json("run", kvsim.trace((64, 1)), "--model", CONFIGS / "voxtral-realtime.json")

    assert run["ledger"]["peak"]["logical_bytes"] == 64 * (26 * 8 * 512 + 32 * 4 * 32 * 256)


def test_a_family_with_one_back_end_says_so(kvsim):
    def warnings(flags):
        return str(
            kvsim.json("size", "--serve", "vllm serve " + serving("rnj-1", flags))["warnings"]
        )

    assert "only with --attention-backend TRITON_ATTN" in warnings("")
    assert "TRITON_ATTN" not in warnings("--attention-backend TRITON_ATTN")


def test_coheres_windows_hold_one_more_token(kvsim):
    def blocks(model_type):
        keys = {"model_type": model_type, "num_hidden_layers": 1, "sliding_window": 64}
        flags = ("--model", kvsim.write("one.json", json.dumps(keys)), "--no-async-scheduling")
        return kvsim.json("size", *flags, "--max-num-batched-tokens", 65)["pool"][FACTS[3]]

    assert (blocks("mistral"), blocks("cohere2")) == ((63 + 65) // 64 + 1, 3 + 1)


def test_only_mtp_builds_several_prediction_modules(kvsim, shared):
    def drafts(model, method):
        flags = ("--speculative-method", method, "--num-speculative-tokens", 3)
        return kvsim.json("size", "--model", model, *flags)["model"]["description"]

    inkling = shared / "models/thinkingmachines--Inkling.json"
    assert "7 draft layers" in drafts("minimax-m3", "mtp")
    assert "1 draft layer" in drafts("minimax-m3", "eagle3")
    assert "3 draft layers" in drafts(inkling, "mtp")  # of its 8
    assert planned(kvsim, "0.36", "h100", f"{inkling} -tp 8 {MTP % 3}")[3] == 15678


def test_every_public_plan(kvsim, shared):
    with (shared / "plans/plans.csv").open() as file:
        plans = [plan for plan in csv.DictReader(file) if not plan["error"]]
    for plan in plans:
        command = f"{shlex.quote(str(shared / 'models' / plan['config']))} {plan['flags']}"
        facts = tuple(int(plan[fact]) for fact in FACTS)
        assert planned(kvsim, plan["version"], plan["gpu"], command) == facts, command
    assert len(plans) >= 209


@pytest.mark.parametrize(
    "model",
    ["deepseek-v4-flash", "deepseek-v4.1-flash", "qwen3.8-flash-next", "glm-5.2"]
    + [CONFIGS / f"{name}.json" for name in ("step5", "hy-v4-flash", "kimi-sparse")]
    + [CONFIGS / f"{name}.json" for name in ("dots3", "mistral-large-4", "nemotron4", "flint")],
)
def test_a_replay_uses_the_same_paging(kvsim, model):
    flags = ("--model", model, "--kv-cache-memory-bytes", "40GiB", "--max-model-len", 16384)
    blocks = list(range(12))
    run = kvsim.json("run", kvsim.trace((6000, 9, 0, blocks), (6000, 9, 90_000, blocks)), *flags)
    sized = kvsim.json("size", *flags)["pool"]

    assert [run["pool"][fact] for fact in FACTS[:3]] == [sized[fact] for fact in FACTS[:3]]
    assert run["tokens"]["hit"] == 5999 // sized["block_size"] * sized["block_size"]
    assert "approximated" not in str(run["assumptions"])


@pytest.mark.parametrize(
    ("version", "block_size", "utilization", "overlaps"),
    [
        ("0.36.0", 64, 1, True),
        ("0.34", 64, 1, True),
        ("0.33", 16, 0.92, True),
        ("0.20", 16, 0.92, True),
        ("v0.19.1", 16, 0.9, True),
        ("0.11", 16, 0.9, False),
    ],
)
def test_each_release_has_its_own_defaults(kvsim, version, block_size, utilization, overlaps):
    result = kvsim.json(
        "size", "--model", "llama-3.1-8b", "--gpu", "h100", "--engine-version", version
    )
    names = ("block-size", "gpu-memory-utilization", "async-scheduling")

    assert [result["settings"][name] for name in names] == [block_size, utilization, overlaps]
    assert ("the nearest" in str(result["warnings"])) == (version not in ("0.36.0", "0.33"))


@pytest.mark.parametrize(
    ("version", "retention", "budget"),
    [("0.29", 0, 16384), ("0.28", "None", 16384), ("0.27", "None", 8192)],
)
def test_older_releases_retain_every_window_and_take_shorter_steps(
    kvsim, version, retention, budget
):
    flags = ("--model", "gpt-oss-20b", "--gpu", "b200", "--engine-version", version)
    settings = kvsim.json("run", kvsim.trace((10, 1)), *flags)["settings"]

    assert settings["prefix-cache-retention-interval"] == retention
    assert settings["max-num-batched-tokens"] == budget


def test_a_release_that_is_none_is_refused(kvsim):
    for version in ("latest", "0.3"):
        flags = ("--model", "llama-3.1-8b", "--engine-version", version)
        assert "must be a release of vLLM" in kvsim.error("size", *flags)


def test_graphs_and_the_extensible_caches_margin_come_out_of_the_pool(kvsim):
    def overhead(*flags):
        flags += ("--model", "llama-3.1-8b", "--gpu", "h100")
        return kvsim.json("size", *flags)["overhead_bytes"]

    peak = 14 * 128_256 * 1024
    old = overhead("--engine-version", "0.19")
    assert overhead("--engine-version", "0.20") - old == 32 * 102 * 192 * 1024
    assert overhead("--enforce-eager") - old == GIB // 2 + peak * 3 // 4
    assert overhead("--enforce-eager", "--gpu-memory-utilization", 0.9) == old


def test_experts_are_spread_over_data_parallel_ranks(kvsim):
    result = kvsim.json("size", "--model", "deepseek-v3", "-dp", 8, "--replicas", 2)

    assert result["weights_bytes"] == pytest.approx(100_840_747_360, rel=0.01)  # as vLLM built it
    assert result["deployment"]["gpus"] == 16


def test_one_table_sets_tensor_beside_data_parallelism_for_a_latent_cache(kvsim):
    flags = ("size", "--model", "deepseek-v3", "--gpu", "h200")
    rows = kvsim.json(*flags, "-tp", 8)["parallelism"]
    each_rank = kvsim.json(*flags, "-dp", 8)["pool"]["token_capacity"]

    assert [(row["data_parallel_size"], row["given"]) for row in rows[::4]] == [(1, 1), (8, 0)]
    assert rows[-1]["token_capacity"] == 8 * each_rank
    assert rows[1]["token_capacity"] == 8 * rows[0]["token_capacity"]  # context parallelism
    assert (
        kvsim.json("size", "--model", "qwen3-32b", "--gpu", "h200", "-tp", 8)["parallelism"] == []
    )


@pytest.mark.parametrize(
    ("flags", "tokens"),
    [
        (
            "qwen3.5-27b --engine-version 0.33 --num-gpu-blocks-override 1487 "
            "--no-enable-prefix-caching --max-model-len 32768",
            1_082_800,
        ),
        ("kimi-k2 -tp 8 -dcp 8 --kv-cache-memory-bytes 46.805GiB", 5_721_088),
        ("llama-3.1-8b --logged-kv-tokens 400000 --kv-cache-memory-bytes 48.83GiB", 400_000),
    ],
)
def test_the_token_capacity_is_the_one_that_vllm_logs(kvsim, flags, tokens):
    assert kvsim.json("size", "--model", *flags.split())["pool"]["token_capacity"] == tokens


def test_speculation_on_a_hybrid(kvsim):
    flags = "-tp 2 --kv-cache-dtype fp8 --kv-cache-memory-bytes 5.33GiB --max-num-seqs 2"
    pool = kvsim.json("size", "--serve", f"vllm serve qwen3.5-27b {flags} {MTP % 3}")["pool"]

    assert (pool["blocks"], pool["block_size"]) == (205, 1600)
    assert pool["block_bytes"] == 17 * 1600 * 1024
    assert pool["blocks_per_request"] == 164 + 3 * (2 + 3 + 1)


def test_a_pooled_index_key_takes_132_bytes_for_its_four_tokens(kvsim, shared):
    config = shared / "faults/glm-5.3-flash.json"

    assert kvsim.json("size", "--model", config)["bytes_per_token"] == 11 * (2 * 512 + 33)
    assert planned(kvsim, "0.36", "h100", f"{config} -tp 8") == (640, 7468032, 6, 1652, 1048576)


@pytest.mark.parametrize(
    ("command", "reason", "advice"),
    [
        ("llama-3.1-70b -tp 2", "max seq len", "starts only with --max-model-len"),
        ("qwen3.5-27b --max-model-len 8192", "exceeds the", "give the server --max-num-seqs"),
        ("qwen3-8b --max-model-len 131072", "past the model's own limit", "--hf-overrides"),
        ("glm-5 -tp 64 --block-size 32", "multiples of 64", "multiples of 64"),
    ],
)
def test_a_server_that_would_not_start_is_refused_only_if_pasted(kvsim, command, reason, advice):
    error = kvsim.error("size", "--gpu", "h100", "--serve", "vllm serve " + command)
    warnings = kvsim.json("size", "--gpu", "h100", "--model", *command.split())["warnings"]

    assert "vLLM would not start" in error
    assert reason in error
    assert advice in str(warnings)


def test_a_config_with_no_limit_has_vllms_until_a_request_needs_more(kvsim):
    config = kvsim.write("bare.json", json.dumps({"n_layer": 1, "n_head": 1, "n_embd": 64}))

    assert kvsim.json("size", "--model", config)["pool"]["max_model_len"] == 2048
    longer = kvsim.json("run", kvsim.trace((3000, 1)), "--model", config)
    assert longer["requests"]["finished"] == 1
    assert "--max-model-len" in str(longer["warnings"])


def test_overrides_change_a_built_ins_limit_and_nothing_else(kvsim):
    flags = ("size", "--model", "qwen3-8b", "--hf-overrides")

    assert kvsim.json(*flags, '{"max_position_embeddings": 99}')["pool"]["max_model_len"] == 99
    assert "config.json" in kvsim.error(*flags, '{"num_hidden_layers": 2}')


def test_overrides_reach_a_wrappers_text_model_only_within_text_config(kvsim):
    flat = {"model_type": "qwen2_5_vl", "num_hidden_layers": 2, "max_position_embeddings": 64}
    flags = ("size", "--model", kvsim.write("flat.json", json.dumps(flat)), "--hf-overrides")
    longer = {"max_position_embeddings": 128}

    outer = kvsim.json(*flags, json.dumps(longer))
    inner = kvsim.json(*flags, json.dumps({"text_config": longer}))

    assert outer["pool"]["max_model_len"] == 64
    assert "vLLM passes over max_position_embeddings" in json.dumps(outer)
    assert inner["pool"]["max_model_len"] == 128
    assert inner["bytes_per_token"] == outer["bytes_per_token"]


def test_a_pooling_model_has_one_step_in_flight(kvsim):
    keys = {"model_type": "mistral", "architectures": ["MistralModel"]}
    result = kvsim.json(
        "size", "--model", kvsim.write("e5.json", json.dumps(keys)), "--gpu", "h100"
    )
    assert result["pool"]["blocks_per_request"] == (4096 + 8192) // 64 + 1


def test_falcon_keeps_sixteen_bits_whatever_the_flag(kvsim):
    keys = {"model_type": "falcon", "architectures": ["FalconForCausalLM"]}
    config = kvsim.write("falcon.json", json.dumps(keys))
    result = kvsim.json("size", "--model", config, "--kv-cache-dtype", "fp8")
    assert result["bytes_per_token"] == 32 * 64 * 2 * 2
    assert "passes over --kv-cache-dtype" in str(result["warnings"])


@pytest.mark.parametrize(("sinks", "row"), [(True, 656), (False, 576)])
def test_sinks_keep_sparse_mla_on_flashmla_and_its_wider_rows(kvsim, sinks, row):
    keys = {
        "model_type": "hy_v4",
        "num_hidden_layers": 1,
        "layer_types": ["sparse"],
        "learnable_sink": sinks,
    }
    config = kvsim.write("hy.json", json.dumps(keys))
    result = kvsim.json("size", "--model", config, "--gpu", "b200", "--kv-cache-dtype", "fp8")
    assert result["pool"]["block_bytes"] == 64 * (row + 132)


def test_without_mla_whole_heads_are_cached(kvsim):
    result = kvsim.json("size", "--model", "deepseek-v3", "--mla-disable")
    assert result["bytes_per_token"] == 61 * 128 * 192 * 2 * 2


def test_a_recorded_plan_holds_only_for_its_settings(kvsim):
    plan = {
        "settings": {"engine-version": "0.33.0", "tensor-parallel-size": "2"},
        "block_size": 32,
        "block_bytes": 4096,
        "groups": [{"kind": "full", "block_size": 32, "payload": 100}],
    }
    layers = [{"kind": "full", "kv_heads": 2, "head_dim": 25}]
    layout = kvsim.write("plan.json", json.dumps({"cache_layers": layers, "plan": plan}))

    run = kvsim.json("run", kvsim.trace((40, 1)), "--model", layout)
    assert (run["ledger"]["peak"]["allocated_bytes"], run["deployment"]["gpus"]) == (8192, 2)
    assert "plan for --tensor-parallel-size 2" in kvsim.error("size", "--model", layout, "-tp", 1)
    assert "Python package" in kvsim.error("size", "--model", layout, "--with-vllm")
