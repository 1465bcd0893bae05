"""What one call brings to the native commands: its settings as text, and its Python policies."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kvsim import _core, policy


def listed(value: Any) -> list[Any]:
    """A setting's value, or each of its values."""
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if several else [value]


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Spells out the settings that Python gives as objects: prefill, hf_overrides and serve."""
    flat = dict(settings)
    prefill = flat.pop("prefill", None) or {}
    if not isinstance(prefill, Mapping):
        raise _core.Error('prefill takes one dict of settings, such as {"max_num_seqs": [8, 16]}')
    flat |= {f"prefill.{name}": value for name, value in prefill.items()}
    if isinstance(flat.get("hf_overrides"), Mapping):
        flat["hf_overrides"] = json.dumps(flat["hf_overrides"])
    if isinstance(flat.get("serve"), os.PathLike):
        flat["serve"] = f"@{os.fspath(flat['serve'])}"
    return flat


class Session:
    def __init__(self, classes: Mapping[str, type] | None = None) -> None:
        self.classes = dict(classes or {})
        self._traces_on_ray: dict[int, Any] = {}

    def text(self, value: Any) -> str:
        """A value as the command line would have it. A policy's class goes by its name."""
        if isinstance(value, type):
            if self.classes.setdefault(value.__name__, value) is not value:
                raise _core.Error(f"two policies are named {value.__name__}; rename one")
            return value.__name__
        if isinstance(value, policy.AdmissionPolicy):
            raise _core.Error(f"pass the class {type(value).__name__}, not an instance of it")
        if isinstance(value, Mapping):
            return ",".join(f"{key}={item}" for key, item in value.items())
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)

    def texts(self, settings: Mapping[str, Any]) -> list[tuple[str, str]]:
        """A value of None leaves a setting at its default."""
        given = {name: value for name, value in flattened(settings).items() if value is not None}
        return [(name, ",".join(map(self.text, listed(value)))) for name, value in given.items()]

    def keywords(self, command: str, settings: Mapping[str, Any]) -> list[tuple[str, list[str]]]:
        """Each name that is given, with its texts."""
        sweeps, is_switch = _core.usage(command)
        given = []
        for keyword, value in flattened(settings).items():
            name = keyword.replace("_", "-")
            if value is None or (is_switch.get(name) and not value):
                continue
            texts = [self.text(item) for item in listed(value)]
            if not texts:
                raise _core.Error(f"{keyword} is an empty list")
            if not sweeps and name not in is_switch:  # or else only the last would count
                texts = [",".join(texts)]
            given.append((name, texts))
        return given

    def load(self, name: str) -> policy.Registration:
        """The class that "FILE.py:Class" names. It is kept, for a run that is repeated later."""
        if name not in self.classes:
            self.classes[name] = policy.load(name).policy
        return policy.Registration(self.classes[name])

    def policies(self) -> _core.Policies:
        policies = _core.Policies(self.load)
        for name, kind in self.classes.items():
            policies.add(name, policy.Registration(kind))
        return policies

    def embedder(self) -> _core.Embedder:
        return _core.Embedder(
            self.policies(), self._run_on_ray, self._find_departure, self._plan_with_vllm
        )

    # These import late: Ray and the engines are optional, and slow to load.

    def _run_on_ray(self, address: str, jobs: Sequence[_core.Job]) -> list[tuple[str, str]]:
        from kvsim import cluster

        return cluster.run_jobs(address, list(jobs), self.classes, self._traces_on_ray)

    def _plan_with_vllm(self, request: str) -> str:
        from kvsim.vllm import planner

        return planner.plan(request)

    def _find_departure(self, engine: str, job: _core.Job) -> str | None:
        from kvsim.sglang import departure as in_sglang
        from kvsim.vllm import departure as in_vllm

        find = in_vllm.find if engine == "vllm" else in_sglang.find
        return find(job.run(self.policies()))
