"""SGLang's own scheduler, with stand-ins for the model and the sockets.

All that depends on SGLang's internals is here.
"""

import importlib
import logging
import os
from array import array
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import torch
import zmq
from sglang.srt import runtime_context
from sglang.srt.arg_groups import mamba_hook
from sglang.srt.layers.logits_processor import LogitsProcessorOutput
from sglang.srt.managers import io_struct
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.managers.scheduler_components.ipc_channels import SchedulerIpcChannels
from sglang.srt.managers.scheduler_components.output_sender import SenderWrapper
from sglang.srt.managers.scheduler_components.prefill_admission import PrefillAdder
from sglang.srt.managers.tp_worker import TpModelWorker
from sglang.srt.managers.utils import GenerationBatchResult
from sglang.srt.mem_cache.l2_transfer import L2TransferEngine, TransferCompletion
from sglang.srt.mem_cache.pool_host import common as host_pool
from sglang.srt.model_executor import model_runner
from sglang.srt.model_loader.utils import get_model_architecture
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import PortArgs, prepare_server_args

# SGLang imports all its models on first use, which takes seconds. Here no fork need repeat that.
logging.getLogger("sglang.srt.models.registry").setLevel(logging.ERROR)  # some need GPU kernels
importlib.import_module("sglang.srt.models.registry")

EOS = 1
BASE_FLAGS = (
    "--device cpu --attention-backend triton --skip-tokenizer-init --random-seed 0 "
    "--log-level critical "
    "--mem-fraction-static 0.9 --chunked-prefill-size 8192"  # or they follow this machine's memory
)


class Prompt(NamedTuple):
    request: int
    tokens: list[int]
    max_tokens: int | None
    ignore_eos: bool
    priority: int


class Work(NamedTuple):
    """One request's part in a step: it computes the positions [start, end)."""

    request: int
    start: int
    end: int
    host_hit: int  # of the tokens that it hit when admitted, those loaded from the host


class Pool(NamedTuple):
    """Counted in slots: a token in each of the pool's layers, or one request's states."""

    slot_bytes: int
    allocated: int
    cached: int
    free: int


class World(Protocol):
    """The clients, the GPU and the clock, as the scheduler meets them."""

    def receive(self) -> Prompt | None:
        """The next request that has arrived, if there is one."""

    def launch(self, step: list[Work]) -> list[int]:
        """Queues a step, and returns the token that it samples for each request."""

    def settle(self) -> None:
        """Waits for the end of the oldest step."""

    def deliver(self, request: int, output_tokens: int) -> None:
        """The request has this many tokens so far."""

    def retract(self, request: int) -> None: ...

    def end(self, request: int, refused: bool) -> None:
        """The last answer is sent. A refused request may have run a dummy step of one token."""

    def idle(self) -> bool:
        """Nothing can run. Waits for an arrival, and returns whether to go on."""


class Runner(model_runner.ModelRunner):  # type: ignore[misc]
    """Sizes and builds the real pools and allocators, and loads no model."""

    preloaded_weights_bytes = 0

    def load_model(self) -> None:
        self.model = torch.nn.Module()
        self.dtype = self.model_config.dtype
        self.prefill_aware_swa = False
        self.sliding_window_size = None
        if self.model_config.is_hybrid_swa:
            model_class, _ = get_model_architecture(self.model_config)
            model = SimpleNamespace(config=self.model_config.hf_config)
            self.sliding_window_size = model_class.get_attention_sliding_window_size(model)

    def init_attention_backends(self) -> None:
        self.attn_backend = SimpleNamespace()

    def init_cuda_graphs(self, capture_decode_cuda_graph: bool = True) -> None:
        self.decode_cuda_graph_runner = self.prefill_cuda_graph_runner = None


class Worker(TpModelWorker):  # type: ignore[misc]
    world: World

    def forward_batch_generation(self, batch: Any, **_: Any) -> GenerationBatchResult:
        ends = batch.seq_lens_cpu.tolist()
        starts = batch.prefix_lens if batch.forward_mode.is_extend() else [n - 1 for n in ends]
        step = [
            Work(int(req.rid), start, end, req.host_loaded_length)
            for req, start, end in zip(batch.reqs, starts, ends, strict=True)
        ]
        return GenerationBatchResult(
            logits_output=LogitsProcessorOutput(next_token_logits=None),
            next_token_ids=torch.tensor(self.world.launch(step)),
        )


def copy_at_once(*_: Any, **__: Any) -> TransferCompletion:
    """HiCache's copies between GPU and host move nothing, and take no time."""
    return TransferCompletion(torch.cpu.Event(), torch.cpu.Event(), timing_enabled=False)


def order_victims() -> None:
    """SGLang queues the victims of a priority from a set, whose order differs from run to run."""
    preempt = PrefillAdder.preempt_to_schedule

    def in_running_order(adder: Any, *args: Any) -> Any:
        running, earlier = list(adder.running_batch.reqs), len(adder.preempt_list)
        result = preempt(adder, *args)
        adder.preempt_list[earlier:] = sorted(adder.preempt_list[earlier:], key=running.index)
        return result

    PrefillAdder.preempt_to_schedule = in_running_order


def stand_in_for_gpu() -> None:
    model_runner.ModelRunner = Runner
    L2TransferEngine.submit_device_to_host = copy_at_once
    L2TransferEngine.submit_host_to_device = copy_at_once
    torch.Tensor.pin_memory = lambda tensor: tensor
    host_pool._cuda_host_register = lambda *_: None
    mamba_hook._platform_supports_mamba_cache_extra_buffer = lambda: True


class Engine(Scheduler):  # type: ignore[misc]
    """Call `run_event_loop`. A process can have only one: SGLang keeps its settings in globals."""

    def __init__(self, world: World, model: Path, flags: list[str], scratch: Path) -> None:
        self.world = world
        torch.set_num_threads(1)
        os.environ["SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"] = f"file://{scratch}/group"
        stand_in_for_gpu()
        order_victims()
        args = prepare_server_args(["--model-path", str(model), *BASE_FLAGS.split(), *flags])
        args.resolve_once()
        args.check_server_args()
        ranks = runtime_context.SpawnRanks(world_rank=0, dp_rank=None, gpu_id=0)
        runtime_context.publish(args, role="scheduler", ranks=ranks)
        super().__init__(args, PortArgs("", "", "", 0, "", None, None))

    def queues(self) -> tuple[int, int]:
        """How many requests run, and how many wait."""
        running = (self.running_reqs, self.prefill_launched_reqs, self.chunked_reqs)
        return sum(map(len, running)), len(self.waiting_queue)

    def pools(self) -> dict[str, Pool]:
        """The figures that SGLang logs and exports."""
        stats, config = self.pool_stats_observer.get_pool_stats(), self.model_config
        layer = config.get_total_num_kv_heads() * (config.head_dim + config.v_head_dim) * 2
        layers, pools = config.num_hidden_layers, {}
        for window in stats.windows:
            layers = len(config.full_attention_layer_ids)
            counts = window.num_used, window.evictable_size, window.available_size
            pools["window"] = Pool(layer * len(config.swa_attention_layer_ids), *counts)
        if stats.is_hybrid_ssm:
            layers = len(config.hf_config.full_attention_layer_ids)
            counts = stats.mamba_num_used, stats.mamba_evictable_size, stats.mamba_available_size
            pools["state"] = Pool(config.hf_config.mamba2_cache_params.mamba_cache_per_req, *counts)
        counts = stats.full_num_used, stats.full_evictable_size, stats.full_available_size
        return {"full": Pool(layer * layers, *counts), **pools}

    # The sockets.

    def init_ipc_channels(self, port_args: PortArgs) -> None:
        self.recv_from_tokenizer = SimpleNamespace(recv_pyobj=self._receive)
        self.load_snapshot_writer = None
        sender = SenderWrapper(SimpleNamespace(send_pyobj=self._send))
        self.ipc_channels = SchedulerIpcChannels(
            recv_from_tokenizer=self.recv_from_tokenizer,
            send_to_tokenizer=sender,
            send_to_detokenizer=sender,
            send_metrics_from_scheduler=None,
        )

    def _receive(self, flags: int) -> io_struct.TokenizedGenerateReqInput:
        if (prompt := self.world.receive()) is None:
            raise zmq.Again
        sampling = SamplingParams(max_new_tokens=prompt.max_tokens, ignore_eos=prompt.ignore_eos)
        sampling.normalize(None)
        return io_struct.TokenizedGenerateReqInput(
            rid=f"{prompt.request:09}",  # some queue orders break ties by it
            input_ids=array("q", prompt.tokens),
            sampling_params=sampling,
            input_text=None,
            input_embeds=None,
            mm_inputs=None,
            token_type_ids=None,
            return_logprob=False,
            logprob_start_len=-1,
            top_logprobs_num=0,
            token_ids_logprob=None,
            stream=False,
            priority=prompt.priority if self.enable_priority_scheduling else None,
        )

    def _send(self, message: Any, **_: Any) -> None:
        if isinstance(message, io_struct.AbortReq):
            self.world.end(int(message.rid), refused=False)
        elif isinstance(message, io_struct.BatchTokenIDOutput):
            for name, reason in zip(message.rids, message.finished_reasons, strict=True):
                if reason is not None:
                    self.world.end(int(name), refused=reason.get("status_code") == 400)

    # The worker, and hooks that only observe.

    def init_tp_model_worker(self) -> None:
        self.tp_worker = Worker(self.server_args, gpu_id=0, nccl_port=0)
        self.tp_worker.world = self.world

    def process_batch_result(self, batch: Any, result: Any) -> None:
        self.world.settle()
        super().process_batch_result(batch, result)
        for req in batch.reqs:
            self.world.deliver(int(req.rid), len(req.output_ids))

    def _add_request_to_queue(self, req: Any, is_retracted: bool = False, **more: Any) -> None:
        if req.is_retracted:  # also by a request of a higher priority
            self.world.retract(int(req.rid))
        super()._add_request_to_queue(req, is_retracted=is_retracted, **more)

    def on_idle(self) -> None:
        super().on_idle()
        self.gracefully_exit = not self.world.idle()
