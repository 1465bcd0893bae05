"""Runs the jobs of a study on a Ray cluster. Its nodes need kvsim, and no files."""

import contextlib
import functools
import tempfile
from pathlib import Path
from typing import Any

from kvsim import _core, policy
from kvsim.session import Session

try:
    import ray
except ImportError as error:
    raise _core.Error("--ray needs Ray: pip install ray") from error

Outcome = tuple[str, str]  # the summary's JSON, and the message if the job could not run
JOBS_PER_TASK = 4  # a task costs about as much as a small run
SPARE_TASKS = 16  # beyond what the nodes can take, which tells an autoscaler to add some


@functools.lru_cache(maxsize=4)
def _trace(reference: Any) -> _core.Trace:
    """Ray copies an object to a node once, and this unpacks it once for each worker."""
    trace: _core.Trace = ray.get(reference)
    return trace


def _run_one(job: dict[str, Any], policies: _core.Policies) -> Outcome:
    native = _core.Job(_trace(job["trace"]), job["settings"])
    if job["layout"] is None:
        return native.summarize(policies, None)
    with tempfile.NamedTemporaryFile("w", suffix=".json") as layout:
        Path(layout.name).write_text(job["layout"])
        return native.summarize(policies, layout.name)


def _run_some(jobs: list[dict[str, Any]], classes: dict[str, type]) -> list[Outcome]:
    policies = Session(classes).policies()
    return [_run_one(job, policies) for job in jobs]


def _classes_in_files(jobs: list[_core.Job]) -> dict[str, type]:
    """A policy that cannot be loaded here is left for its job to report."""
    classes: dict[str, type] = {}
    for name in {job.get("admission") or "" for job in jobs}:
        if ".py:" in name:
            with contextlib.suppress(_core.Error):
                classes[name] = policy.load(name).policy
    return classes


def run_jobs(
    address: str, jobs: list[_core.Job], classes: dict[str, type], traces: dict[int, Any]
) -> list[Outcome]:
    """A run is a pure function, so Ray may repeat those of a worker that dies.

    `traces` keeps those that the cluster has, from one batch of a study to the next.
    """
    if not ray.is_initialized():
        try:
            ray.init(address=address, logging_level="error", log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise _core.Error(f"--ray {address}: {error}") from error

    classes = classes | _classes_in_files(jobs)
    for job in jobs:
        if job.trace_key not in traces:
            traces[job.trace_key] = ray.put(job.trace)
    packed = [
        {"trace": traces[job.trace_key], "settings": job.settings, "layout": job.layout()}
        for job in jobs
    ]
    task = ray.remote(_run_some)
    most_open = 2 * int(ray.cluster_resources().get("CPU", 0)) + SPARE_TASKS
    tasks, still_open = [], []
    try:
        for start in range(0, len(packed), JOBS_PER_TASK):
            tasks.append(task.remote(packed[start : start + JOBS_PER_TASK], classes))
            still_open.append(tasks[-1])
            if len(still_open) >= most_open:
                ended, still_open = ray.wait(still_open)
                ray.get(ended)
        return [outcome for outcomes in ray.get(tasks) for outcome in outcomes]
    except Exception:
        # The few open tasks run out: Ray 2.61 aborts this process if one ends as it is cancelled.
        for unfinished in still_open:
            with contextlib.suppress(Exception):
                ray.get(unfinished)
        raise
