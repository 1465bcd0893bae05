"""Fits the roofline's constants, or scores a table of measurements through the kvsim command."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from .client import Constants, Probe, Table
from .fit import fit, measured_table
from .points import METRICS, Point, read_runs, read_table
from .scores import between, held, print_scores, ranges_of

ROOT = Path(__file__).parents[2]
DATA_FILE = ROOT / "src" / "model" / "step_time" / "constants.json"
ROUNDS = 2  # of replaying every point and fitting to its steps


def left_out_factors(probe: Probe, points: list[Point]) -> Table:
    """Measured / simulated, each point replayed with constants fitted without its laboratory."""
    laboratories = np.array([point.laboratory for point in points])
    fits = {name: fit(probe, points, laboratories != name) for name in np.unique(laboratories)}
    simulated = [probe.replay([i], fits[name])[0] for i, name in enumerate(laboratories)]
    return measured_table(points) / np.array(simulated, dtype=np.float64)


def write_data_file(**parts: object) -> None:
    text = json.dumps(parts, indent=2)
    pairs_joined = re.sub(r"\[\s+([\d.]+),\s+([\d.]+)\s+\]", r"[\1, \2]", text)
    DATA_FILE.write_text(pairs_joined + "\n")


def fit_constants(points: list[Point], build: Path) -> int:
    constants: Constants = json.loads(DATA_FILE.read_text())["constants"]
    with closing(Probe(build / "step_time_probe", points)) as probe:
        for _ in range(ROUNDS):
            probe.replay(range(len(points)), constants)
            constants = fit(probe, points, np.full(len(points), True))
        factors = left_out_factors(probe, points)
    classes = np.array(probe.classes)
    ranges = ranges_of(factors, classes)
    write_data_file(constants=constants, measured=sorted(probe.traits), ranges=ranges)

    in_range = held(factors, classes, ranges)
    print_scores("left out, by class", probe.classes, factors, in_range)
    print_scores("left out, by source", [point.source for point in points], factors, in_range)
    laboratories = np.array([point.laboratory for point in points])
    for name in np.unique(laboratories):
        own = laboratories == name
        others = ranges_of(np.where(own[:, None], np.nan, factors), classes)
        in_range[own] = held(factors[own], classes[own], others)
    print_scores("left out of the ranges too", list(laboratories), factors, in_range)
    return 0


def run_command(kvsim: Path, point: Point) -> tuple[list[float], list[list[float]]]:
    """The metrics, and the range that the result states for each. Raises ValueError."""
    switches = {"true": "--{}", "false": "--no-{}"}
    flags = [switches.get(v, "--{}={}").format(name, v) for name, v in point.settings.items()]
    done = subprocess.run(
        [kvsim, "run", point.trace, *flags, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise ValueError(done.stderr.strip())
    result = json.loads(done.stdout)
    if result["requests"]["finished"] < result["requests"]["total"]:
        raise ValueError("some requests did not finish")
    latency, stated = result["latency"], result["clock"]["expected_range"]
    rate = result["throughput"]["output_tokens_per_s"]
    return (
        [latency["tpot_ms"]["mean"], rate, latency["ttft_ms"]["mean"]],
        [[stated[metric]["low"], stated[metric]["high"]] for metric in METRICS],
    )


def score_points(points: list[Point], build: Path) -> int:
    replayed, results = [], []
    for point in points:
        try:
            results.append(run_command(build / "kvsim", point))
            replayed.append(point)
        except ValueError as error:
            print(f"FAILED {point.name}: {error}")
    if replayed:
        factors = measured_table(replayed) / np.array([metrics for metrics, _ in results])
        in_range = between(factors, np.array([ends for _, ends in results]))
        groups = [point.feature or point.source for point in replayed]
        print_scores("by feature or source", groups, factors, in_range)
    return int(len(replayed) < len(points))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/fit-step-time", description=__doc__)
    parser.add_argument("data", type=Path, help="holds gpu-points/, gpu-runs/ and models/")
    parser.add_argument("--score", type=Path, metavar="TABLE", help="fit nothing; score this table")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="holds the programs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = args.score or args.data / "gpu-points" / "points.csv"
        points = read_table(table, args.data, Path(scratch))
        if args.score:
            return score_points(points, args.build)
        return fit_constants(points + read_runs(args.data), args.build)


if __name__ == "__main__":
    sys.exit(main())
