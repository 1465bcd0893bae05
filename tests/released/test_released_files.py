"""Files of format version 1, as kvsim 0.1.0 wrote them, open whole."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
KVSIM = Path(os.environ.get("KVSIM", HERE.parents[1] / "build" / "kvsim")).resolve()


def test_scenarios_layouts_and_traces_give_the_stored_baseline():
    """That release followed vLLM 0.33."""
    command = [KVSIM, "check", "gate.toml", "--engine-version", "0.33", "--json"]
    done = subprocess.run(command, cwd=HERE, capture_output=True, text=True, check=False)
    scenarios = json.loads(done.stdout)["scenarios"]
    assert [(s["name"], c) for s in scenarios for c in s["checks"] if not c["passed"]] == []
    assert done.returncode == 0, done.stderr
    judged = {
        s["name"]: {c["metric"]: c["baseline"] for c in s["checks"] if c["kind"] == "baseline"}
        for s in scenarios
    }
    assert judged == json.loads((HERE / "gate.baseline.json").read_text())["scenarios"]


def holds(whole, part):
    """Whether `whole` has all that `part` has."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["windows", "states", "latent", "sparse"])
def test_a_layout_loses_nothing(name):
    layout = HERE / f"{name}.json"
    command = [KVSIM, "size", "--model", layout, "--layout-out", "-"]
    written = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert holds(json.loads(written), json.loads(layout.read_text()))
