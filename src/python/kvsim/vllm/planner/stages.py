"""Builds a model's stages with vLLM's own code, and has its engine core plan their cache."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from kvsim.vllm.planner.stand_ins import CudaToMeta

POOL_BYTES = 1 << 40
NO_DRAFT_MODEL = ("ngram", "ngram_gpu", "suffix")


def join_groups(parallel: Any, stage: int) -> None:
    """Become the first rank of a pipeline stage."""
    from vllm.distributed import parallel_state

    tp, dp = parallel.tensor_parallel_size, parallel.data_parallel_size
    sizes = {
        "WORLD": parallel.world_size * dp,
        "TP": tp,
        "ETP": tp,
        "EP": tp * dp,
        "DP": dp,
        "PP": parallel.pipeline_parallel_size,
        "PP_SINGLE_STAGE": 1,
        "DCP": parallel.decode_context_parallel_size,
        "PCP": 1,
    }
    for name, size in sizes.items():
        rank = stage if name == "PP" else 0
        group = mock.MagicMock(world_size=size, rank=rank, rank_in_group=rank, local_rank=0)
        group.is_first_rank, group.is_last_rank = rank == 0, rank == size - 1
        group.device_group.rank.return_value, group.device_group.size.return_value = rank, size
        setattr(parallel_state, f"_{name}", group)


def ease_deepseek_v41(text_config: Any) -> None:
    """This model reads its tokenizer and contacts its peers. Neither has a part in the cache."""
    if words := getattr(text_config, "engram_compressed_vocab_size", None):
        package, table = "vllm.models.deepseek_v41", ([0] * text_config.vocab_size, words)
        mock.patch(f"{package}.common.engram.build_compressed_token_map", lambda _: table).start()
        mock.patch(f"{package}.nvidia.model.init_mhc_all_reduce", create=True).start()
        mock.patch("transformers.AutoTokenizer.from_pretrained").start()
        mock.patch("torch.distributed.all_gather_object").start()


@dataclass
class Stage:
    """One worker, with its part of the model built."""

    config: Any
    speculator: Any
    block_size: int
    weights_bytes: int
    expert_bytes: int

    def ask(self, method: str, *args: Any) -> Any:
        """Run a method of vLLM's own model runner or worker on this stage."""
        from vllm.config import set_current_vllm_config
        from vllm.v1.worker.gpu.model_runner import GPUModelRunner
        from vllm.v1.worker.worker_base import WorkerBase

        worker = SimpleNamespace(
            vllm_config=self.config,
            speculator=self.speculator,
            dcp_size=self.config.parallel_config.decode_context_parallel_size,
            is_encoder_only=False,
        )
        owner = GPUModelRunner if hasattr(GPUModelRunner, method) else WorkerBase
        with set_current_vllm_config(self.config):
            return getattr(owner, method)(worker, *args)


def build_stage(config: Any, stage: int) -> Stage:
    from vllm.config import set_current_vllm_config
    from vllm.distributed import parallel_state
    from vllm.model_executor.model_loader import get_model
    from vllm.platforms import current_platform
    from vllm.utils.torch_utils import set_default_torch_dtype
    from vllm.v1.worker.cp_utils import check_attention_cp_compatibility
    from vllm.v1.worker.gpu.spec_decode import init_speculator

    join_groups(config.parallel_config, stage)
    is_last = stage == config.parallel_config.pipeline_parallel_size - 1
    drafts = config.speculative_config and config.speculative_config.method not in NO_DRAFT_MODEL
    meta, speculator = torch.device("meta"), None
    with set_current_vllm_config(config):
        with set_default_torch_dtype(config.model_config.dtype), meta, CudaToMeta():
            models = [get_model(vllm_config=config)]
            if drafts and is_last:
                speculator = init_speculator(config, meta, mock.MagicMock())
                with getattr(parallel_state, "single_pp_stage", nullcontext)():
                    speculator.load_model(models[0])
                models.append(speculator.model)
        current_platform.update_block_size_for_backend(config)
        check_attention_cp_compatibility(config)
    weights = torch.nn.ModuleList(models).named_parameters()  # Shared ones count once.
    sizes = {name: weight.numel() * weight.element_size() for name, weight in weights}
    return Stage(
        config=config,
        speculator=speculator,
        block_size=config.cache_config.block_size,
        weights_bytes=sum(sizes.values()),
        expert_bytes=sum(size for name, size in sizes.items() if ".experts." in name),
    )


def run_planner(config: Any, stages: list[Stage]) -> tuple[Any, list[Any]]:
    """Return the scheduler's plan and each stage's, from the engine core's own start-up code."""
    from vllm.v1.engine.core import EngineCore

    def everywhere(method: str) -> Callable[..., list[Any]]:
        return lambda *args: [stage.ask(method, *args) for stage in stages]

    executor = mock.MagicMock(
        get_kv_cache_specs=everywhere("get_kv_cache_spec"),  # 0.33
        get_kv_cache_layer_configs=everywhere("get_kv_cache_layer_configs"),  # 0.36
        get_supported_kv_cache_layouts=everywhere("get_supported_kv_cache_layouts"),
        set_kv_cache_layout=everywhere("set_kv_cache_layout"),
        set_mamba_block_size=everywhere("set_mamba_block_size"),
        extensible_kv_cache_unsupported_reason=lambda _: None,
        determine_available_memory=lambda: [POOL_BYTES] * len(stages),
    )
    core = mock.MagicMock(model_executor=executor, vllm_config=config)
    plan = EngineCore._initialize_kv_caches(core, config)
    return plan, executor.initialize_from_config.call_args.args[0]


@dataclass
class Plan:
    config: Any
    stages: list[Stage]
    scheduler: Any  # the cache's config as the scheduler has it
    workers: list[Any]  # and as each stage has it


def make_plan(flags: list[str]) -> Plan:
    """`flags` are those of `vllm serve`."""
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.usage.usage_lib import UsageContext
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    added = ["--skip-tokenizer-init", "--kv-cache-memory-bytes", str(POOL_BYTES)]
    arguments = AsyncEngineArgs.add_cli_args(FlexibleArgumentParser()).parse_args(flags + added)

    def new_config() -> Any:
        engine = AsyncEngineArgs.from_cli_args(arguments)
        return engine.create_engine_config(UsageContext.OPENAI_API_SERVER)

    # Workers have their own copies of the settings, unless one runs inside the engine core.
    config = new_config()
    parallel = config.parallel_config
    ease_deepseek_v41(config.model_config.hf_text_config)
    stages = [
        build_stage(config if parallel.world_size == 1 else new_config(), stage)
        for stage in range(parallel.pipeline_parallel_size)
    ]
    return Plan(config, stages, *run_planner(config, stages))
