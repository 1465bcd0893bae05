"""The committed lists of flags are those of the real parsers. Each needs its engine."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_the_installed_engines_flags_are_listed(engine):
    variable = f"KVSIM_{engine.upper()}"
    if variable not in os.environ:
        pytest.skip(f"needs the real engine: set {variable} to its virtual environment")
    command = [Path(os.environ[variable], "bin/python"), ROOT / "tools/server-flags", engine]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lists = (ROOT / "src/settings/server/flags").glob(f"{engine}-*.tsv")
    assert listed in [path.read_text() for path in lists]
