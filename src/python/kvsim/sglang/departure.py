"""Finds the first step at which the installed SGLang does something other than kvsim did."""

from kvsim import _core, departure
from kvsim.results import RunResult
from kvsim.sglang import RELEASE


def find(answer: _core.Answer) -> str | None:
    departure.require_release("SGLang", RELEASE)
    run = RunResult(answer)
    if run.summary["pools"] is None:
        raise _core.Error('--with-sglang needs a scenario that sets engine = "sglang"')
    departure.require_one_bounded_engine("SGLang", run)
    if run.summary["settings"]["num-speculative-tokens"] or len(run.summary["replicas"]) > 1:
        raise _core.Error("--with-sglang cannot run speculation, or more than one scheduler")
    try:
        from kvsim.sglang.lockstep import first_departure
    except ImportError as error:
        raise _core.Error(f"--with-sglang cannot load this SGLang's scheduler: {error}") from error
    return first_departure(run)
