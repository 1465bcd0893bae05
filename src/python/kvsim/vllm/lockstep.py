"""Gives vLLM the requests and the engine of a kvsim run, and compares the two step by step.

Until they part, both plan the same steps. So vLLM takes its send times and step times from the run,
and any trace, model, load and clock can be checked.
"""

import functools
import math
import mmap
from argparse import Namespace
from typing import Any

from vllm.v1.kv_cache_interface import KVCacheGroupSpec

from kvsim import _core, departure
from kvsim.recording import NoProgressError
from kvsim.results import RunResult
from kvsim.vllm.case import Job, Layer
from kvsim.vllm.copier import Copier
from kvsim.vllm.ledger import held_blocks
from kvsim.vllm.replay import Replay
from kvsim.vllm.scheduler import layer_spec, make_config, make_scheduler


def _scheduler(run: RunResult) -> Any:
    """Each group of blocks gets one made-up layer, since the scheduler counts only blocks."""
    settings = run.summary["settings"]
    flags = Namespace(**{name.replace("-", "_"): value for name, value in settings.items()})
    flags.num_gpu_blocks_override = run.summary["pool"]["blocks"]
    groups = run._answer.groups()
    sizes = [size for kind, _, size in groups if kind != "state"] or [flags.block_size]
    page = Layer("full", kv_heads=1, head_dim=math.lcm(*sizes))
    host_blocks = run.summary["offload"]["capacity_bytes"] // run.summary["pool"]["block_bytes"]
    host_block_bytes = math.ceil(page.token_bytes / mmap.PAGESIZE) * mmap.PAGESIZE
    flags.kv_offloading_size = host_blocks * host_block_bytes / 2**30
    specs = []
    for index, (kind, window, size) in enumerate(groups):
        layer = Layer(kind, kv_heads=1, head_dim=page.head_dim // size, window=window, bytes=1)
        specs.append(
            KVCacheGroupSpec([str(index)], layer_spec(layer, size, page.token_bytes, flags))
        )
    try:
        config = make_config(flags, has_state=any(kind == "state" for kind, _, _ in groups))
        return make_scheduler(config, specs)[0]
    except ValueError as error:
        raise _core.Error(f"vLLM refuses these settings: {error}") from error


def _jobs(run: RunResult) -> list[Job]:
    """A request that kvsim turned away is sent too, and asks for one token."""
    names = ("arrival_ns", "prompt_tokens", "output_tokens", "priority")
    rows = zip(*(run.requests[name].tolist() for name in names), strict=True)
    return [
        Job(sent, prompt, max(output, 1), priority, functools.partial(run._answer.shared_tokens, i))
        for i, (sent, prompt, output, priority) in enumerate(rows)
    ]


class Lockstep:
    def __init__(self, run: RunResult) -> None:
        self.run = run
        durations = iter(run.steps["duration_ns"].tolist())
        scheduler, copier = _scheduler(run), None
        if scheduler.connector:
            bandwidth = run.summary["settings"]["kv-offloading-bandwidth"]
            copier = Copier(scheduler, run.summary["pool"]["block_bytes"], bandwidth)
        self.replay = Replay(scheduler, _jobs(run), lambda *_: next(durations, 0), copier)

    def first_departure(self) -> str | None:
        try:
            return self._in_steps() or departure.in_requests("vLLM", self.replay.outcomes, self.run)
        except NoProgressError:
            return f"vLLM makes no progress at step {self.replay.step_count}"

    def _in_steps(self) -> str | None:
        steps, scheduler = self.run.summary["steps"], self.replay.scheduler
        for step in self.replay.steps():
            if step.step == steps:
                return f"vLLM departs from kvsim at step {steps}, when kvsim has ended"
            allocated = held_blocks(scheduler) * self.run.summary["pool"]["block_bytes"]
            theirs = vars(step) | {"allocated_bytes": allocated}
            if differences := departure.differences("vLLM", theirs, self.run.steps, step.step):
                running = ", ".join(request.request_id for request in scheduler.running)
                return (
                    f"vLLM departs from kvsim at step {step.step}, {step.start_ns / 1e9:.3f} s in: "
                    f"{differences}. vLLM is running requests {running}."
                )
        if self.replay.step_count < steps:
            return f"vLLM departs from kvsim at step {self.replay.step_count}, when vLLM has ended"
        return None
