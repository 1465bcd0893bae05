"""What differs between the releases of vLLM in how a scheduler is set up and answered."""

from abc import ABC, abstractmethod
from argparse import Namespace
from typing import Any

import torch
import vllm
from vllm.v1 import kv_cache_interface as kv
from vllm.v1.core import kv_cache_planning, kv_cache_utils
from vllm.v1.core import single_type_kv_cache_manager as managers

from kvsim.recording import release_of
from kvsim.vllm.case import Layer


def page(layer: Layer, block: int, page_bytes: int, flags: Namespace) -> dict[str, Any]:
    """The arguments of a layer's spec. A state is padded to `page_bytes`."""
    if layer.kind == "state":
        return {
            "block_size": block if flags.enable_prefix_caching else flags.max_model_len,
            "shapes": ((layer.bytes,),),
            "dtypes": (torch.uint8,),
            "page_size_padded": page_bytes,
        }
    return {
        "block_size": block,
        "num_kv_heads": layer.kv_heads,
        "head_size": layer.head_dim,
        "dtype": torch.bfloat16,
    }


def checkpoint(layer: Layer, flags: Namespace) -> dict[str, int]:
    """What Mamba-2 and gated delta layers add to their spec to save a state inside a prefill."""
    if not (layer.checkpoint_alignment and flags.enable_prefix_caching):
        return {}
    return {
        "num_prefill_checkpoint_blocks": 1,
        "prefill_checkpoint_alignment": layer.checkpoint_alignment,
    }


class Release(ABC):
    default_block_size: int

    @abstractmethod
    def scheduler_options(self, flags: Namespace) -> dict[str, Any]:
        """The arguments of SchedulerConfig that not every release has."""

    @abstractmethod
    def prepare(self, config: Any, has_state: bool) -> None:
        """Does to the config what an engine with a GPU would."""

    @abstractmethod
    def layer_spec(self, layer: Layer, block: int, page_bytes: int, flags: Namespace) -> Any:
        """What a worker would report."""

    @abstractmethod
    def group_layers(self, config: Any, specs: dict[str, Any]) -> list[Any]: ...

    @abstractmethod
    def group_of_one(self, name: str, spec: Any) -> Any: ...

    @abstractmethod
    def plan_pool(self, config: Any, specs: dict[str, Any], groups: list[Any]) -> tuple[Any, int]:
        """The scheduler's KVCacheConfig, and the bytes in one pool block."""

    def runner_options(self, names: list[str]) -> dict[str, Any]:
        """The arguments of ModelRunnerOutput that not every release has."""
        return {}


class Release033(Release):
    default_block_size = 16

    def scheduler_options(self, flags: Namespace) -> dict[str, Any]:
        if flags.speculative_method or flags.prefill_replicas:
            raise ValueError("speculation and disaggregation are driven only on vLLM 0.36")
        return {}

    def prepare(self, config: Any, has_state: bool) -> None:
        if config.cache_config.enable_prefix_caching and has_state:
            config.cache_config.mamba_cache_mode = "align"
        managers.register_all_kvcache_specs(config)

    def layer_spec(self, layer: Layer, block: int, page_bytes: int, flags: Namespace) -> Any:
        shape = page(layer, block, page_bytes, flags)
        if layer.kind == "state":
            mode = "align" if flags.enable_prefix_caching else "none"
            return kv.MambaSpec(**shape, **checkpoint(layer, flags), mamba_cache_mode=mode)
        if layer.kind == "sliding":
            return kv.SlidingWindowSpec(**shape, sliding_window=layer.window)
        if layer.kind == "chunked":
            return kv.ChunkedLocalAttentionSpec(**shape, attention_chunk_size=layer.window)
        return kv.FullAttentionSpec(**shape)

    def group_layers(self, config: Any, specs: dict[str, Any]) -> list[Any]:
        return list(kv_cache_planning.get_kv_cache_groups(config, specs))

    def group_of_one(self, name: str, spec: Any) -> Any:
        return kv.KVCacheGroupSpec([name], spec)

    def plan_pool(self, config: Any, specs: dict[str, Any], groups: list[Any]) -> tuple[Any, int]:
        plan = kv_cache_planning.get_kv_cache_config_from_groups(config, groups, 0)
        block_bytes = plan.kv_cache_tensors[0].size // plan.num_blocks
        plan = kv_cache_utils.generate_scheduler_kv_cache_config([plan])
        sizes = [group.kv_cache_spec.block_size for group in plan.kv_cache_groups]
        config.cache_config.block_size = min(sizes)
        concurrency = kv_cache_utils.get_max_concurrency_for_kv_cache_config(config, plan)
        if round(plan.num_blocks / concurrency) > plan.num_blocks - 1:
            raise ValueError("vLLM would not start: the pool cannot hold --max-model-len")
        return plan, block_bytes

    def runner_options(self, names: list[str]) -> dict[str, Any]:
        return {"req_id_to_index": {name: index for index, name in enumerate(names)}}


class Release036(Release):
    default_block_size = 64

    def scheduler_options(self, flags: Namespace) -> dict[str, Any]:
        names = (
            "async_scheduling_depth",
            "cache_aware_admission_window",
            "cache_aware_admission_threshold",
        )
        return {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}

    def prepare(self, config: Any, has_state: bool) -> None:
        """Its layers carry their own policies."""

    def layer_spec(self, layer: Layer, block: int, page_bytes: int, flags: Namespace) -> Any:
        if layer.kind == "state":
            policy = managers.MambaManager.config(
                enable_prefix_caching=flags.enable_prefix_caching,
                num_speculative_blocks=flags.num_speculative_tokens or 0,
                **checkpoint(layer, flags),
            )
        elif layer.kind == "sliding":
            policy = managers.SlidingWindowManager.config(sliding_window=layer.window)
        elif layer.kind == "chunked":
            policy = managers.ChunkedLocalAttentionManager.config(attention_chunk_size=layer.window)
        elif layer.output_window:
            policy = managers.RSWAManager.config(rswa_window=layer.output_window)
        else:
            policy = managers.FullAttentionManager.config()
        spec = kv.MambaSpec if layer.kind == "state" else kv.AttentionSpec
        shape = page(layer, block, page_bytes, flags)
        return kv.KVCacheLayerConfig(policy, spec(**shape), is_draft=layer.draft)

    def group_layers(self, config: Any, specs: dict[str, Any]) -> list[Any]:
        return list(kv_cache_planning.get_global_kv_cache_groups(config, [specs]))

    def group_of_one(self, name: str, spec: Any) -> Any:
        return kv.KVCacheGroup.from_layers({name: spec})

    def plan_pool(self, config: Any, specs: dict[str, Any], groups: list[Any]) -> tuple[Any, int]:
        plan, _ = kv_cache_planning.plan_kv_cache(config, [specs], [0], groups)
        config.cache_config.block_size = min(group.block_size for group in groups)
        _, plan.hash_block_size = kv_cache_utils.resolve_kv_cache_block_sizes(plan, config)
        return plan, plan.max_stage_bytes_per_block


INSTALLED = release_of(vllm.__version__)
RELEASE = {"0.33": Release033(), "0.36": Release036()}[INSTALLED]
