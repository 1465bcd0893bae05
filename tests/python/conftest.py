"""These tests use the package that tools/build has installed."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

ONE_AT_A_TIME = """
import kvsim

class OneAtATime(kvsim.AdmissionPolicy):
    def admit(self, request, engine):
        return engine.running == 0

class Broken(kvsim.AdmissionPolicy):
    def admit(self, request, engine):
        return 1 / 0
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder. It holds chat.jsonl and mine.py."""
    (tmp_path / "chat.jsonl").symlink_to(ROOT / "traces/chat.jsonl")
    (tmp_path / "mine.py").write_text(ONE_AT_A_TIME)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path


@pytest.fixture
def command():
    """Runs the package's `kvsim`, and checks its exit status."""

    def run(line, status=0, python=sys.executable):
        words = [python, "-m", "kvsim", *line.split()]
        done = subprocess.run(words, capture_output=True, text=True, check=False, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
