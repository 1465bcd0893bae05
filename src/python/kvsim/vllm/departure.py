"""Finds the first step at which the installed vLLM does something other than kvsim did."""

from kvsim import _core, departure
from kvsim.recording import release_of
from kvsim.results import RunResult
from kvsim.vllm import RELEASES


def find(answer: _core.Answer) -> str | None:
    installed = departure.require_release("vLLM", *RELEASES)
    run = RunResult(answer)
    simulated = str(run.summary["settings"]["engine-version"])
    if run.summary["settings"]["engine"] == "vllm" and release_of(simulated) != installed:
        raise _core.Error(
            f"the scenario follows vLLM {simulated}, but {installed} is installed; "
            f'set engine-version = "{installed}"'
        )
    departure.require_one_bounded_engine("vLLM", run)
    try:
        from kvsim.vllm.lockstep import Lockstep
    except ImportError as error:
        raise _core.Error(f"--with-vllm cannot load this vLLM's scheduler: {error}") from error
    return Lockstep(run).first_departure()
