"""Fixtures for tests that drive the built command. KVSIM names it; the default is build/kvsim."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Kvsim:
    """Runs the command in a scratch folder."""

    def __init__(self, folder):
        self.binary = Path(os.environ.get("KVSIM", ROOT / "build" / "kvsim")).resolve()
        self.folder = folder

    def __call__(self, *args, status=0, **options):
        """Returns the finished process, having checked its exit status."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [self.binary, *map(str, args)]
        done = subprocess.run(command, cwd=self.folder, timeout=300, check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def error(self, *args, **options):
        """Returns the message of a command that must exit with 2 and print no result."""
        done = self(*args, status=2, **options)
        assert not done.stdout
        return done.stderr

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def trace(self, *rows, name="trace.jsonl"):
        """Writes Mooncake rows, each a dict or (prompt, output[, milliseconds[, hash ids]])."""
        keys = ("input_length", "output_length", "timestamp", "hash_ids")
        dicts = (
            row if isinstance(row, dict) else dict(zip(keys, row, strict=False)) for row in rows
        )
        return self.write(
            name, "".join(json.dumps({"timestamp": 0, **row}) + "\n" for row in dicts)
        )


@pytest.fixture
def kvsim(tmp_path):
    return Kvsim(tmp_path)


@pytest.fixture
def root():
    """The checkout."""
    return ROOT


@pytest.fixture
def shared():
    """The public data beside the checkout. Skips the test without it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no public data in ../shared")
    return folder
