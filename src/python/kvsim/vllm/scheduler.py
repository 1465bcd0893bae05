"""Builds vLLM's scheduler as its engine would, without a worker."""

import functools
import json
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from vllm import config as vc
from vllm.v1 import kv_cache_interface as kv
from vllm.v1.core import kv_cache_planning, kv_cache_utils
from vllm.v1.core.single_type_kv_cache_manager import register_all_kvcache_specs
from vllm.v1.structured_output import StructuredOutputManager

from kvsim.vllm.case import Layer


@functools.cache
def placeholder_model(max_model_len: int) -> Any:
    """The scheduler reads only the length limit from it; layers come from the layout."""
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "max_position_embeddings": max_model_len,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        return vc.ModelConfig(model=folder, skip_tokenizer_init=True, enforce_eager=True)


def make_config(flags: Namespace, has_state: bool) -> Any:
    retention = flags.prefix_cache_retention_interval
    config = vc.VllmConfig(
        model_config=placeholder_model(flags.max_model_len),
        device_config=vc.DeviceConfig("cpu"),
        cache_config=vc.CacheConfig(
            block_size=flags.block_size,
            enable_prefix_caching=flags.enable_prefix_caching,
            num_gpu_blocks_override=flags.num_gpu_blocks_override,
            prefix_cache_retention_interval=None if retention == "None" else int(retention),
            kv_offloading_size=flags.kv_offloading_size or None,
        ),
        scheduler_config=vc.SchedulerConfig(
            max_model_len=flags.max_model_len,
            is_encoder_decoder=False,
            max_num_seqs=flags.max_num_seqs,
            max_num_batched_tokens=flags.max_num_batched_tokens,
            long_prefill_token_threshold=flags.long_prefill_token_threshold,
            policy=flags.scheduling_policy,
            watermark=flags.watermark,
            enable_chunked_prefill=flags.enable_chunked_prefill,
            scheduler_reserve_full_isl=flags.scheduler_reserve_full_isl,
            async_scheduling=flags.async_scheduling,
        ),
    )
    # Without a GPU vLLM turns the hybrid manager off; put back what a GPU would get.
    config.scheduler_config.disable_hybrid_kv_cache_manager = flags.disable_hybrid_kv_cache_manager
    config.cache_config.kv_cache_layout = "LBHNC"
    if flags.enable_prefix_caching and has_state:
        config.cache_config.mamba_cache_mode = "align"
    register_all_kvcache_specs(config)
    return config


def layer_spec(layer: Layer, block: int, page_bytes: int, flags: Namespace) -> Any:
    """What a worker would report. A state is padded to `page_bytes`."""
    if layer.kind == "state":
        return kv.MambaSpec(
            block_size=block if flags.enable_prefix_caching else flags.max_model_len,
            shapes=((layer.bytes,),),
            dtypes=(torch.uint8,),
            page_size_padded=page_bytes,
            mamba_cache_mode="align" if flags.enable_prefix_caching else "none",
        )
    shape = {
        "block_size": block,
        "num_kv_heads": layer.kv_heads,
        "head_size": layer.head_dim,
        "dtype": torch.bfloat16,
    }
    if layer.kind == "sliding":
        return kv.SlidingWindowSpec(**shape, sliding_window=layer.window)
    if layer.kind == "chunked":
        return kv.ChunkedLocalAttentionSpec(**shape, attention_chunk_size=layer.window)
    return kv.FullAttentionSpec(**shape)


def group_layers(config: Any, layers: list[Layer], flags: Namespace) -> list[Any]:
    """vLLM's groups, with attention pages grown to hold a state. Layers are named by index."""
    state_bytes = max(layer.bytes for layer in layers)
    token_bytes = max(layer.token_bytes for layer in layers)
    block = flags.block_size * max(1, -(-state_bytes // (flags.block_size * token_bytes)))
    specs = {
        str(index): layer_spec(layer, block, block * token_bytes, flags)
        for index, layer in enumerate(layers)
    }
    return list(kv_cache_planning.get_kv_cache_groups(config, specs))


def make_scheduler(config: Any, groups: list[Any]) -> tuple[Any, int]:
    """Returns vLLM's scheduler and the bytes in one pool block."""
    plan = kv_cache_planning.get_kv_cache_config_from_groups(config, groups, 0)
    block_bytes = plan.kv_cache_tensors[0].size // plan.num_blocks
    plan = kv_cache_utils.generate_scheduler_kv_cache_config([plan])
    cache = config.cache_config
    cache.num_gpu_blocks = plan.num_blocks
    cache.block_size = min(group.kv_cache_spec.block_size for group in plan.kv_cache_groups)
    concurrency = kv_cache_utils.get_max_concurrency_for_kv_cache_config(config, plan)
    if round(plan.num_blocks / concurrency) > plan.num_blocks - 1:
        raise ValueError("vLLM would not start: the pool cannot hold --max-model-len")

    block, hash_block = kv_cache_utils.resolve_kv_cache_block_sizes(plan, config)
    kind = config.scheduler_config.get_scheduler_cls()
    return kind(config, plan, StructuredOutputManager(config), block, hash_block), block_bytes
