"""The most probable constants, given the priors and some of the points."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from .client import Constants, Probe, Table
from .points import METRICS, Point
from .priors import PRIORS

# By metric: the error past which a point counts for less and less, and the metric's weight.
# Throughput mostly repeats TPOT, and TTFT depends much on the client.
TYPICAL_ERROR = np.array([0.08, 0.08, 0.16])
METRIC_WEIGHT = np.array([1, 0.5, 0.35])
# One source's rows on one GPU share their errors, so n of them count as this times sqrt(n).
SET_UP_WEIGHT = 2.0


def measured_table(points: list[Point]) -> Table:
    return np.array([[point.measured.get(name, np.nan) for name in METRICS] for point in points])


def weights_of(points: list[Point]) -> Table:
    set_ups = [(point.source, point.settings["gpu"]) for point in points]
    rows = Counter(set_ups)
    return np.outer([SET_UP_WEIGHT / np.sqrt(rows[set_up]) for set_up in set_ups], METRIC_WEIGHT)


def constants_at(deviations: NDArray[np.float64]) -> Constants:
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


def fit(probe: Probe, points: list[Point], chosen: NDArray[np.bool_]) -> Constants:
    measured = measured_table(points)
    used = ~np.isnan(measured) & chosen[:, None]
    weights = weights_of(points)[used]

    def residuals(deviations: NDArray[np.float64]) -> NDArray[np.float64]:
        errors = (np.log(probe.estimate(constants_at(deviations)) / measured) / TYPICAL_ERROR)[used]
        # Cauchy's loss, for the points alone: SciPy's own would loosen the priors too.
        losses = 2 * weights * np.log1p(errors**2)
        return np.concatenate([np.sign(errors) * np.sqrt(losses), deviations])

    # The optimiser's steps are relative, so it works at 1 and not at 0.
    found = least_squares(
        lambda x: residuals(x - 1), np.ones(len(PRIORS)), diff_step=1e-3, ftol=1e-3, max_nfev=30
    )
    return rounded(constants_at(found.x - 1))
