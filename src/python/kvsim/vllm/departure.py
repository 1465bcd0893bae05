"""Finds the first step at which the installed vLLM does something other than kvsim did."""

from kvsim import _core, departure
from kvsim.results import RunResult


def find(answer: _core.Answer) -> str | None:
    departure.require_release("vLLM", _core.VLLM_VERSION)
    run = RunResult(answer)
    departure.require_one_bounded_engine("vLLM", run)
    try:
        from kvsim.vllm.lockstep import Lockstep
    except ImportError as error:
        raise _core.Error(f"--with-vllm cannot load this vLLM's scheduler: {error}") from error
    return Lockstep(run).first_departure()
