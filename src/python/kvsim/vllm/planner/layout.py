"""Writes vLLM's plan as a layout file. docs/layouts.md has the keys."""

import importlib.metadata
import itertools
import re
from collections import defaultdict
from typing import Any, NamedTuple

from kvsim.vllm.planner.stages import Plan

# By the start of a manager's name in 0.36, and of a spec's in 0.33.
KINDS = {
    "FullAttention": "full",
    "MLAAttention": "full",
    "SinkFullAttention": "full",
    "SlidingWindow": "sliding",
    "ChunkedLocalAttention": "chunked",
    "Mamba": "state",
    "CircularBuffer": "ring",
}


class Group(NamedTuple):
    kind: str
    rules: Any  # what holds its window, and its counts of spare blocks
    block_size: int
    specs: dict[str, Any]  # by layer


def read_group(group: Any) -> Group:
    if hasattr(group, "manager_config"):
        name, rules = group.manager_cls.__name__, group.manager_config.params
        block_size, specs = group.block_size, group.kv_cache_specs
    else:
        whole = group.kv_cache_spec
        apart = getattr(whole, "kv_cache_specs", {})
        specs = {layer: apart.get(layer, whole) for layer in group.layer_names}
        rules = next(iter(apart.values()), whole)
        name, block_size = type(rules).__name__, whole.block_size
    for start, kind in KINDS.items():
        if name.startswith(start):
            return Group(kind, rules, block_size, specs)
    raise NotImplementedError(f"kvsim cannot replay a cache that is managed as {name}")


def window_of(group: Group) -> dict[str, int]:
    key = {"sliding": "sliding_window", "chunked": "attention_chunk_size"}.get(group.kind)
    return {"window": getattr(group.rules, key)} if key else {}


def stored_bytes(spec: Any) -> int:
    """Of a page, before it is padded."""
    return int(spec.real_page_size_bytes)


def group_entry(group: Group, layers: set[str], context_ranks: int) -> dict[str, Any]:
    """With the payload of the stage that has `layers`."""
    page = sum(stored_bytes(spec) for name, spec in group.specs.items() if name in layers)
    tokens = group.block_size * (context_ranks if group.kind == "full" else 1)
    entry = {"kind": group.kind, **window_of(group), "block_size": tokens}
    if retained := getattr(group.rules, "extra_retained_tokens", 0):
        entry["extra_retained_tokens"] = retained
    if group.kind != "state":
        return entry | {"payload": page // tokens}
    checkpoints = getattr(group.rules, "num_prefill_checkpoint_blocks", 0)
    return entry | {
        "payload": page,
        "spare_blocks": group.rules.num_speculative_blocks,
        "checkpoint_alignment": group.rules.prefill_checkpoint_alignment if checkpoints else 0,
    }


def cache_entry(group: Group, spec: Any, gpus: int) -> dict[str, Any]:
    """What one cache is in the whole model, for the step time and for a person to read."""
    if group.kind == "state":
        return {"kind": "state", "bytes": stored_bytes(spec) * gpus}
    is_latent = "MLA" in type(spec).__name__
    return {
        "kind": group.kind,
        **window_of(group),
        "kv_heads": spec.num_kv_heads * (1 if is_latent else gpus),
        "head_dim": spec.head_size,
        "v_head_dim": 0 if is_latent else spec.head_size_v,
        "tokens_per_row": max(getattr(spec, "tokens_per_state", 1), 1),
    }


def cache_layers(groups: list[Group], gpus: int) -> list[dict[str, Any]]:
    layers = defaultdict(list)
    for group in groups:
        for name, spec in group.specs.items():
            if group.kind != "ring":
                stack, number = re.findall(r"^(\D*)(\d*)", name)[0]
                layers[stack, int(number or 0)].append(cache_entry(group, spec, gpus))
    runs = itertools.groupby(layers[key] for key in sorted(layers))
    return [first | {"count": len(list(run)), "also": others} for (first, *others), run in runs]


def weights_of(plan: Plan) -> dict[str, Any]:
    parallel, model = plan.config.parallel_config, plan.config.model_config
    heaviest = max(plan.stages, key=lambda stage: stage.weights_bytes)
    gpus = parallel.tensor_parallel_size * parallel.pipeline_parallel_size
    others = (heaviest.weights_bytes - heaviest.expert_bytes) * gpus
    all_experts = heaviest.expert_bytes * gpus * parallel.data_parallel_size
    count = model.get_num_experts() if all_experts else 0
    keys = (
        "num_experts_per_tok",
        "num_experts_per_token",
        "top_k_experts",
        "moe_topk",
        "moe_top_k",
    )
    chosen = next((n for key in keys if (n := getattr(model.hf_text_config, key, 0))), count)
    if not count or not isinstance(chosen, int):
        return {"bytes": others + all_experts, "estimated": True}
    return {
        "bytes": others + all_experts,
        "expert_bytes": all_experts,
        "experts": count,
        "experts_per_token": chosen,
        "active_parameters": (others + all_experts * chosen // count) // 2,
        "estimated": True,
    }


def block_bytes_of(plan: Plan) -> list[int]:
    """In each stage."""
    if hasattr(plan.scheduler, "pipeline_stages"):
        return [stage.bytes_per_block for stage in plan.scheduler.pipeline_stages]
    from vllm.v1.core.kv_cache_planning import _pool_bytes_per_block

    return [_pool_bytes_per_block(plan.config, each.kv_cache_groups) for each in plan.workers]


def layout_of(plan: Plan) -> dict[str, Any]:
    from vllm.v1.core.kv_cache_utils import get_max_concurrency_for_kv_cache_config

    config, model, parallel = plan.config, plan.config.model_config, plan.config.parallel_config
    # In 0.33 only the workers know the spec of each layer.
    by_stage = [[read_group(group) for group in each.kv_cache_groups] for each in plan.workers]
    groups = [
        read_group(whole)._replace(specs={k: v for part in parts for k, v in part.specs.items()})
        for whole, *parts in zip(plan.scheduler.kv_cache_groups, *by_stage, strict=True)
    ]
    sizes = block_bytes_of(plan)
    widest = {name for group in by_stage[sizes.index(max(sizes))] for name in group.specs}
    concurrency = get_max_concurrency_for_kv_cache_config(config, plan.scheduler)
    return {
        "max_model_len": model.max_model_len,
        "kv_cache_dtype": plan.stages[0].config.cache_config.cache_dtype,
        "hidden_size": model.get_hidden_size(),
        "attention_heads": model.get_num_attention_heads(parallel) * parallel.tensor_parallel_size,
        "vocab_size": model.get_vocab_size(),
        "weights": weights_of(plan),
        "cache_layers": cache_layers(groups, parallel.tensor_parallel_size),
        "plan": {
            "settings": {
                "engine-version": importlib.metadata.version("vllm"),
                "enable-prefix-caching": str(config.cache_config.enable_prefix_caching).lower(),
            },
            "block_size": max(stage.block_size for stage in plan.stages),
            "block_bytes": max(sizes),
            "groups": [
                group_entry(group, widest, parallel.decode_context_parallel_size)
                for group in groups
            ],
        },
        # These two are not keys of a layout. kvsim checks its own count against the second.
        "max_num_batched_tokens": config.scheduler_config.max_num_batched_tokens,
        "blocks_per_request": round(plan.scheduler.num_blocks / concurrency),
    }
