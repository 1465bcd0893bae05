"""The link to probe/main.cc, which holds the points and applies kvsim's own roofline to them."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .points import METRICS, Point

Constants = dict[str, dict[str, float]]  # by group, then by name
Table = NDArray[np.float64]  # a row for each point and a column for each metric


def in_measured_units(nanos: list[Any]) -> Table:
    table = np.reshape(nanos, (-1, len(METRICS))) / 1e6
    throughput = METRICS.index("throughput")
    table[:, throughput] = 1000 / table[:, throughput]
    return table


class Probe:
    def __init__(self, program: Path, points: list[Point]) -> None:
        self._process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        added = [self._ask(add=str(point.trace), settings=point.settings) for point in points]
        self.classes: list[str] = [answer["class"] for answer in added]
        self.groups: list[list[str]] = [answer["groups"] for answer in added]
        self.traits: set[str] = {trait for answer in added for trait in answer["traits"]}

    def replay(self, numbers: Iterable[int], constants: Constants) -> Table:
        return in_measured_units([self._ask(replay=int(i), constants=constants) for i in numbers])

    def estimate(self, constants: Constants) -> Table:
        """Every point's metrics, from the steps of its last replay."""
        return in_measured_units(self._ask(estimate=constants))

    def close(self) -> None:
        self._process.communicate()

    def _ask(self, **question: object) -> Any:
        assert self._process.stdout
        print(json.dumps(question), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise SystemExit("the probe stopped")
        return json.loads(answer)
