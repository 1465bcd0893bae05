"""Files of format version 1, as kvsim 0.1.0 wrote them, open whole."""

import json
import os
import subprocess
from pathlib import Path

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
