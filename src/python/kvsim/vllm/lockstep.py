"""Gives vLLM the requests and the engine of a kvsim run, and compares the two step by step.

Until they part, both plan the same steps. So vLLM takes its send times and step times from the run,
and any trace, model, load and clock can be checked.
"""

import functools
import math
import mmap
from argparse import Namespace
from typing import Any

from kvsim import _core, departure
from kvsim.clients import Clients
from kvsim.recording import NoProgressError
from kvsim.results import RunResult
from kvsim.vllm.case import Job, Layer, flag_parser
from kvsim.vllm.copier import Copier
from kvsim.vllm.engine import Engine
from kvsim.vllm.ledger import held_blocks
from kvsim.vllm.releases import RELEASE
from kvsim.vllm.replay import Replay
from kvsim.vllm.scheduler import make_config, make_scheduler


def _flags(run: RunResult) -> Namespace:
    flags = flag_parser().parse_args([])
    for name, value in run.summary["settings"].items():
        setattr(flags, name.replace("-", "_"), value)
    flags.num_gpu_blocks_override = run.summary["pool"]["blocks"]
    return flags


def _scheduler(run: RunResult, flags: Namespace) -> Any:
    """Each group of blocks gets one made-up layer, since the scheduler counts only blocks."""
    groups = run._answer.groups()
    if len(groups) != run.summary["pool"]["groups"]:
        raise _core.Error("--with-vllm cannot stand in for this model's compressor buffers")
    sizes = [size for size, rules in groups if rules["kind"] != "state"] or [groups[0][0]]
    page = Layer(kind="full", kv_heads=1, head_dim=math.lcm(*sizes))
    host_blocks = run.summary["offload"]["capacity_bytes"] // run.summary["pool"]["block_bytes"]
    host_block_bytes = math.ceil(page.token_bytes / mmap.PAGESIZE) * mmap.PAGESIZE
    flags.kv_offloading_size = host_blocks * host_block_bytes / 2**30
    specs = {}
    for index, (size, rules) in enumerate(groups):
        layer = Layer(kv_heads=1, head_dim=page.head_dim // size, bytes=1, **rules)
        specs[str(index)] = RELEASE.layer_spec(layer, size, page.token_bytes, flags)
    try:
        config = make_config(flags, has_state=any(rules["kind"] == "state" for _, rules in groups))
        alone = [RELEASE.group_of_one(name, spec) for name, spec in specs.items()]
        return make_scheduler(config, specs, alone)[0]
    except ValueError as error:
        raise _core.Error(f"vLLM refuses these settings: {error}") from error


def _jobs(run: RunResult) -> list[Job]:
    """A request that kvsim turned away is sent too, and asks for one token."""
    names = ("arrival_ns", "prompt_tokens", "output_tokens", "priority")
    rows = zip(*(run.requests[name].tolist() for name in names), strict=True)
    return [
        Job(
            functools.partial(run._answer.shared_tokens, i),
            arrival_ns=sent,
            prompt=prompt,
            output=max(output, 1),
            priority=priority,
        )
        for i, (sent, prompt, output, priority) in enumerate(rows)
    ]


class Lockstep:
    def __init__(self, run: RunResult) -> None:
        self.run = run
        durations = iter(run.steps["duration_ns"].tolist())
        flags, jobs = _flags(run), _jobs(run)
        scheduler, copier = _scheduler(run, flags), None
        if scheduler.connector:
            block_bytes = run.summary["pool"]["block_bytes"]
            copier = Copier(scheduler, block_bytes, flags.kv_offloading_bandwidth)
        self.engine = Engine(
            scheduler, Clients(jobs), lambda *_: next(durations, 0), flags.acceptance_length, copier
        )
        self.replay = Replay(self.engine)

    def first_departure(self) -> str | None:
        try:
            return self._in_steps() or departure.in_requests("vLLM", self.engine.outcomes, self.run)
        except NoProgressError:
            return f"vLLM makes no progress at step {self.engine.step_count}"

    def _in_steps(self) -> str | None:
        steps, scheduler = self.run.summary["steps"], self.engine.scheduler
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
        if self.engine.step_count < steps:
            return f"vLLM departs from kvsim at step {self.engine.step_count}, when vLLM has ended"
        return None
