"""The most probable constants, given the priors and some of the points."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from .client import Constants, Probe, Table
from .points import METRICS, Point
from .priors import BASE, PRIORS

Vector = NDArray[np.float64]

# By metric: the error past which a point counts for less and less, and the metric's weight.
# Throughput mostly repeats TPOT, and TTFT depends much on the client.
TYPICAL_ERROR = np.array([0.08, 0.08, 0.16])
METRIC_WEIGHT = np.array([1, 0.5, 0.35])
# One source's rows on one GPU share their errors, so n of them count as this times sqrt(n).
SET_UP_WEIGHT = 2.0
# One source's runs of one engine also share a release and its tuning. That is fitted as an offset
# with this spread, and then dropped, so that the constants take up less of it.
OFFSET_SPREAD = 0.025
NUDGE = 1e-3  # in a logarithm, to measure a slope


def measured_table(points: list[Point]) -> Table:
    return np.array([[point.measured.get(name, np.nan) for name in METRICS] for point in points])


def weights_of(points: list[Point]) -> Table:
    set_ups = [(point.source, point.settings["gpu"]) for point in points]
    rows = Counter(set_ups)
    return np.outer([SET_UP_WEIGHT / np.sqrt(rows[set_up]) for set_up in set_ups], METRIC_WEIGHT)


def constants_at(deviations: Vector) -> Constants:
    """Each constant is so many of its prior's spreads from the prior's value."""
    constants: Constants = {}
    for prior, deviation in zip(PRIORS, deviations, strict=True):
        value = prior.value * np.exp(prior.spread * deviation)
        constants.setdefault(prior.group, {})[prior.name] = float(value)
    return constants


def rounded(constants: Constants) -> Constants:
    return {
        group: {name: float(f"{value:.3g}") for name, value in values.items()}
        for group, values in constants.items()
    }


class Problem:
    """Its unknowns are the constants' deviations, and then the offsets'."""

    def __init__(self, probe: Probe, points: list[Point], chosen: NDArray[np.bool_]) -> None:
        self._probe = probe
        measured = measured_table(points)
        self._used = ~np.isnan(measured) & chosen[:, None]
        self._measured = measured[self._used]
        self._weights = weights_of(points)[self._used]
        rows, metrics = np.nonzero(self._used)
        self._typical = TYPICAL_ERROR[metrics]
        # For each figure: how far each unknown moves the logarithm of its constant, or its own.
        self._spreads = np.array(
            [[p.spread * (p.group in groups) for p in PRIORS] for groups in probe.groups]
        )[rows]
        runs = [f"{point.source} {point.settings.get('engine', 'vllm')}" for point in points]
        slower = np.where(metrics == METRICS.index("throughput"), -OFFSET_SPREAD, OFFSET_SPREAD)
        self._offsets = slower[:, None] * (np.array(runs)[rows, None] == np.unique(runs))
        self.unknowns = len(PRIORS) + self._offsets.shape[1]

    def residuals(self, unknowns: Vector) -> Vector:
        errors = self._errors(constants_at(unknowns[: len(PRIORS)]), unknowns)
        return np.concatenate([self._losses(errors), unknowns])

    def slopes(self, unknowns: Vector) -> Table:
        """A factor acts on its points as the base value does, so only those are nudged."""
        constants = constants_at(unknowns[: len(PRIORS)])
        errors = self._errors(constants, unknowns)
        by_name = {}
        for name in BASE:
            base = {**constants["base"], name: constants["base"][name] * np.exp(NUDGE)}
            by_name[name] = (self._errors({**constants, "base": base}, unknowns) - errors) / NUDGE
        of_constants = np.column_stack([by_name[prior.name] for prior in PRIORS]) * self._spreads
        of_losses = (self._losses(errors + NUDGE) - self._losses(errors)) / NUDGE
        of_figures = of_losses[:, None] * np.hstack([of_constants, self._offsets])
        return np.vstack([of_figures, np.eye(self.unknowns)])

    def _errors(self, constants: Constants, unknowns: Vector) -> Vector:
        errors: Vector = np.log(self._probe.estimate(constants)[self._used] / self._measured)
        errors += self._offsets @ unknowns[len(PRIORS) :]
        return errors

    def _losses(self, errors: Vector) -> Vector:
        """The roots of Cauchy's loss. SciPy's own would loosen the priors too."""
        squares = 2 * self._weights * np.log1p((errors / self._typical) ** 2)
        roots: Vector = np.sign(errors) * np.sqrt(squares)
        return roots


def fit(probe: Probe, points: list[Point], chosen: NDArray[np.bool_]) -> Constants:
    problem = Problem(probe, points, chosen)
    found = least_squares(problem.residuals, np.zeros(problem.unknowns), problem.slopes, ftol=3e-4)
    return rounded(constants_at(found.x[: len(PRIORS)]))
