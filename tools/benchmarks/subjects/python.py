"""The Python package, on the Mooncake hour."""

from collections.abc import Iterator
from typing import Any

import kvsim
from benchmarks.harness import Bench, aisimulate, engine, timed
from benchmarks.table import Row, ratio


class Headroom(kvsim.AdmissionPolicy):
    """Keeps a twentieth of the pool free. Makes no promise, so it is asked at every step."""

    def admit(self, request: kvsim.Candidate, engine: kvsim.EngineView) -> kvsim.Verdict:
        if request.prompt_need + engine.capacity // 20 <= engine.available:
            return kvsim.Verdict.admit()
        return kvsim.Verdict.defer()


def measure(bench: Bench) -> Iterator[Row]:
    flags = engine()
    settings: dict[str, Any] = {
        str(flag).removeprefix("--"): value
        for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    command, call, policy, peer = bench.bests(
        bench.hour(),
        timed(lambda: kvsim.run(bench.mooncake, **settings)),
        timed(lambda: kvsim.run(bench.mooncake, admission=Headroom, **settings)),
        aisimulate(bench.mooncake),
    )
    yield ratio("`kvsim.run` / the command", call, command, at_most=1.3)
    yield ratio("A Python admission policy / aisimulate", policy, peer, at_most=0.25)
