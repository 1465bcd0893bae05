"""Finds the first step at which the installed vLLM does something other than kvsim did."""

import importlib.metadata

from kvsim import _core
from kvsim.results import RunResult

# What the recorder can drive: one vLLM engine with patient clients.
REQUIRED = {"replicas": 1, "request-timeout": None}


def _require_known_vllm() -> None:
    try:
        version = importlib.metadata.version("vllm")
    except importlib.metadata.PackageNotFoundError as error:
        raise _core.Error("--with-vllm needs vLLM in the same environment as kvsim") from error
    if version.split(".")[:2] != _core.VLLM_VERSION.split(".")[:2]:
        raise _core.Error(
            f"--with-vllm knows the internals of vLLM {_core.VLLM_VERSION}, but {version} is "
            "installed; install that release, with your patch on it"
        )


def find(answer: _core.Answer) -> str | None:
    _require_known_vllm()
    run = RunResult(answer)
    for name, value in REQUIRED.items():
        if run.summary["settings"].get(name) != value:
            raise _core.Error(f"--with-vllm cannot run a scenario that sets {name}")
    if run.summary["pool"]["unbounded"]:
        raise _core.Error("--with-vllm needs a bounded pool; set gpu or num-gpu-blocks-override")
    try:
        from kvsim.vllm.lockstep import Lockstep
    except ImportError as error:
        raise _core.Error(f"--with-vllm cannot load this vLLM's scheduler: {error}") from error
    return Lockstep(run).first_departure()
