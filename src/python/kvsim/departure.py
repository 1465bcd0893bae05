"""What `check --with-vllm` and `check --with-sglang` have in common."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from typing import Any

from kvsim import _core
from kvsim.recording import Outcome, release_of
from kvsim.results import RunResult, Table

# What a recorder can drive: one engine with patient clients.
ALLOWED = {
    "replicas": (1,),
    "prefill-replicas": (None, 0),
    "data-parallel-size": (None, 1),
    "request-timeout": (None,),
}
OUTCOME_COLUMNS = (
    "first_scheduled_ns",
    "finish_ns",
    "hit_tokens",
    "host_hit_tokens",
    "preemptions",
)


def require_release(engine: str, *known: str) -> str:
    """Returns the installed release, which must be one of `known`."""
    flag = f"--with-{engine.lower()}"
    try:
        version = importlib.metadata.version(engine.lower())
    except importlib.metadata.PackageNotFoundError as error:
        raise _core.Error(f"{flag} needs {engine} in the same environment as kvsim") from error
    if release_of(version) not in map(release_of, known):
        raise _core.Error(
            f"{flag} knows the internals of {engine} {' and '.join(known)}, but {version} is "
            "installed; install a release that it knows, with your patch on it"
        )
    return release_of(version)


def require_one_bounded_engine(engine: str, run: RunResult) -> None:
    flag = f"--with-{engine.lower()}"
    for name, values in ALLOWED.items():
        if run.summary["settings"].get(name) not in values:
            raise _core.Error(f"{flag} cannot run a scenario that sets {name}")
    if run.summary["pool"]["unbounded"]:
        raise _core.Error(f"{flag} needs a bounded pool; set gpu or the pool's size")


def differences(engine: str, theirs: Mapping[str, Any], ours: Table, row: int) -> str:
    pairs = ((name, value, ours[name][row : row + 1].tolist()[0]) for name, value in theirs.items())
    return "; ".join(f"{n} is {a} in {engine} and {b} in kvsim" for n, a, b in pairs if a != b)


def in_requests(engine: str, outcomes: Sequence[Outcome], run: RunResult) -> str | None:
    """Steps with the same counts may still have served different requests."""
    for row, outcome in enumerate(outcomes):
        theirs = {name: getattr(outcome, name) for name in OUTCOME_COLUMNS}
        if outcome.finish_ns is not None:
            theirs["finish_ns"] += run._answer.outside_engine_ns(row)
        if found := differences(engine, theirs, run.requests, row):
            return f"{engine} departs from kvsim in request {row}: {found}"
    return None
