"""Admission policies written in Python."""

import functools
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from kvsim._core import Candidate, EngineView, Error, RequestView, Verdict


class AdmissionPolicy:
    """Decides which waiting requests start. It must be deterministic.

    Each replica of each run gets its own instance, made with no arguments. An exception ends the
    run and reaches the caller.
    """

    oracle: ClassVar[bool] = False
    """Whether it sees true output lengths."""
    reads_cap: ClassVar[bool] = True
    """Whether its answers depend on the clients' output caps. Results then say what was assumed."""
    defaults: ClassVar[dict[str, Any]] = {}
    """Settings that go with it unless the user sets them."""

    def admit(self, request: Candidate, engine: EngineView) -> Verdict | bool:
        """Asked in queue order while the step has room. True admits, and False defers."""
        raise NotImplementedError

    def admit_load(self, request: Candidate, engine: EngineView) -> Verdict | bool:
        """Asked before a request takes blocks to load its prefix. `admit` is asked afterwards."""
        need = max(request.chunk_need, request.prompt_need)
        return need <= engine.available or Verdict.defer_until_available(need)

    def begin_pass(self, engine: EngineView) -> bool:
        """Asked before each pass over the queue.

        False ends the pass, and promises the same answer while the running requests only decode.
        """
        return True

    def on_arrival(self, request: RequestView, engine: EngineView) -> int | None:
        """May return a lower output cap for an arriving request. Below 1, it is rejected."""

    def on_finish(self, request: RequestView, engine: EngineView) -> None:
        """A running request has ended, for whatever reason, and has released its blocks."""

    def on_preempt(self, request: RequestView, engine: EngineView) -> None:
        """A running request has lost its blocks and waits again."""


class Registration:
    """A policy class, in the form that the engine takes."""

    def __init__(self, policy: object) -> None:
        if not (isinstance(policy, type) and issubclass(policy, AdmissionPolicy)):
            raise Error(f"a policy must be a subclass of kvsim.AdmissionPolicy, got {policy!r}")
        self.policy = policy
        self.oracle, self.reads_cap = bool(policy.oracle), bool(policy.reads_cap)
        self.defaults = [(name, str(value)) for name, value in policy.defaults.items()]

    def methods(self) -> list[Callable[..., object] | None]:
        """Those of a new instance. The engine does not call the ones that are None."""
        instance = self.policy()
        return [instance.admit] + [
            getattr(instance, name) if self._overrides(name) else None
            for name in ("begin_pass", "on_arrival", "on_finish", "on_preempt", "admit_load")
        ]

    def _overrides(self, name: str) -> bool:
        return getattr(self.policy, name) is not getattr(AdmissionPolicy, name)


def load(name: str) -> Registration:
    """Finds the class that "FILE.py:Class" names."""
    file, _, class_name = name.rpartition(":")
    path = Path(file).resolve()
    if not path.is_file():
        raise Error(f"{file}: no such file; name a Python policy as FILE.py:Class")
    names = _run_file(path, path.read_bytes())
    if class_name not in names:
        raise Error(f"{file} has no class named {class_name}")
    return Registration(names[class_name])


@functools.lru_cache(maxsize=64)
def _run_file(path: Path, source: bytes) -> dict[str, Any]:
    """Runs it again only once it has changed. It can import its neighbours, as a script can."""
    # The module leaves sys.modules, so that its classes are pickled whole for a cluster.
    module = types.ModuleType(str(path))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(module.__name__, None)
    return vars(module)
