"""Errors as a table, and the ranges that results state."""

import numpy as np
from numpy.typing import NDArray

from .client import Table
from .points import METRICS

# The share of a class's left-out points that lies beyond each end of a stated range.
TAIL = 0.05

Ranges = dict[str, dict[str, list[float]]]  # by class, then by metric


def range_of(factors: NDArray[np.float64]) -> list[float]:
    """`factors` are measured / simulated. The range always holds the simulated value itself."""
    low, high = np.nanquantile(factors, [TAIL, 1 - TAIL])
    return [min(round(float(low), 2), 1), max(round(float(high), 2), 1)]


def ranges_of(factors: Table, classes: NDArray[np.str_]) -> Ranges:
    """A class with no figure for a metric takes the range of all classes."""

    def pooled(name: str, column: int) -> NDArray[np.float64]:
        own: NDArray[np.float64] = factors[classes == name, column]
        return factors[:, column] if np.isnan(own).all() else own

    return {
        str(name): {metric: range_of(pooled(name, i)) for i, metric in enumerate(METRICS)}
        for name in np.unique(classes)
    }


def held(factors: Table, classes: NDArray[np.str_], ranges: Ranges) -> Table:
    """1 where the range of its class holds a point's figure, 0 where not, NaN if it has none."""
    ends = np.array([[ranges[name][metric] for metric in METRICS] for name in classes])
    return between(factors, ends)


def between(factors: Table, ends: NDArray[np.float64]) -> Table:
    inside = (ends[..., 0] <= factors) & (factors <= ends[..., 1])
    return np.where(np.isnan(factors), np.nan, inside)


def print_scores(title: str, groups: list[str], factors: Table, in_range: Table) -> None:
    """Errors are simulated / measured - 1, in percent. Bias is the median signed error."""
    print(f"\n{title:28} rows" + "".join(f" |{m:>10}: median  mean   bias held" for m in METRICS))
    labels = np.array(groups)
    for group in [*np.unique(labels), "all"]:
        rows = (labels == group) | (group == "all")
        line = f"{group:28}{rows.sum():5}"
        for column, holds in zip(factors[rows].T, in_range[rows].T, strict=True):
            errors = 100 * (1 / column[~np.isnan(column)] - 1)
            sizes = np.abs(errors)
            line += " |" + (
                f"{np.median(sizes):18.1f}{sizes.mean():6.1f}{np.median(errors):+7.1f}"
                f"{np.nanmean(holds):5.0%}"
                if errors.size
                else " " * 36
            )
        print(line.rstrip())
