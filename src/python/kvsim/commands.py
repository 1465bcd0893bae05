"""The commands, as functions.

Each takes its command's flags as keywords, with `_` for `-`; `kvsim COMMAND --help` lists them. A
call releases the GIL and stops at Ctrl-C. Bad input raises kvsim.Error.
"""

import os
from collections.abc import Iterable
from typing import Any

from kvsim import _core
from kvsim.results import CheckResult, Result, RunResult
from kvsim.session import Session
from kvsim.trace import READING, Paths, Trace, TraceLike, path_texts


def _call(
    command: str,
    operands: list[str],
    settings: dict[str, Any],
    trace: Trace | None = None,
    classes: Iterable[type] = (),
) -> _core.Answer:
    session = Session({kind.__name__: kind for kind in classes})
    keywords = session.keywords(command, settings)
    return session.embedder().call(
        command, operands, keywords, None if trace is None else trace.native
    )


def _call_on(command: str, trace: TraceLike, settings: dict[str, Any]) -> _core.Answer:
    reading = {name: settings[name] for name in READING if settings.get(name) is not None}
    if hasattr(trace, "to_json"):
        trace = Trace.from_frame(trace, **reading)
    if not isinstance(trace, Trace):
        return _call(command, path_texts(trace), settings)
    for name, value in reading.items():
        if trace.reading.get(name) != value:
            raise _core.Error(f"this trace has been read already; give {name} to kvsim.Trace")
    # Its files are still named, so that no output replaces one.
    return _call(command, trace.native.files, settings | trace.reading, trace)


def run(trace: TraceLike, **settings: Any) -> RunResult:
    """Replays a trace: files, a Trace, or a data frame."""
    return RunResult(_call_on("run", trace, settings))


def size(**settings: Any) -> Result:
    """Sizes a model's cache for `tokens` x `batch`, or for one batch of `lengths`."""
    return Result(_call("size", [], settings), "rows")


def compare(trace: TraceLike, **settings: Any) -> Result:
    """Runs every combination of the settings that are lists; by default, of block sizes."""
    return Result(_call_on("compare", trace, settings), "runs")


def fit(trace: TraceLike, *, find: str, require: str | Iterable[str], **settings: Any) -> Result:
    """Finds the smallest pool or fleet, or the highest load, that meets every condition.

    summary["value"] is None if nothing does. Settings that are lists make candidates, and the
    table then ranks those.
    """
    settings |= {"find": find.replace("_", "-"), "require": require}
    answer = _call_on("fit", trace, settings)
    ranking = Result(answer, "candidates")
    return ranking if len(ranking.summary["candidates"]) > 1 else Result(answer, "probes")


def curve(trace: TraceLike, **settings: Any) -> Result:
    """Hit rate against cache size."""
    return Result(_call_on("curve", trace, settings), "points")


def check(files: Paths, *, policies: Iterable[type] = (), **settings: Any) -> CheckResult:
    """Runs scenario files, which may name the classes in `policies`. A failure is not raised."""
    result = CheckResult(_call("check", path_texts(files), settings, classes=policies), "scenarios")
    if errors := [scenario for scenario in result.summary["scenarios"] if "error" in scenario]:
        raise _core.Error("\n".join("{file}:{line}: {error}".format_map(e) for e in errors))
    return result


def stats(trace: TraceLike, **settings: Any) -> Result:
    """A trace's lengths, rates and sharing."""
    return Result(_call_on("trace stats", trace, settings))


def calibrate(measured: str | os.PathLike[str], **settings: Any) -> Result:
    """Fits the step time to a real engine's times: a log's own, or a CSV's for `trace`."""
    return Result(_call("calibrate", path_texts(measured), settings))
