"""kvsim gives the same integers as the real vLLM and SGLang did, in every recorded case."""

import csv
import gzip
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
KVSIM = os.environ.get("KVSIM", ROOT / "build/kvsim")
POOL_COLUMNS = ("full_", "window_", "state_")  # SGLang's, which kvsim's table has only as sums
CASES = [
    pytest.param(args.parent, id=f"{origin}/{args.parent.parent.name}/{args.parent.name}")
    for origin, folder in {
        "own": ROOT / "tests/recordings",
        "shared": ROOT / "../shared/vllm",
    }.items()
    for args in sorted(folder.glob("cases*/*/args"))
]
SGLANG_CASES = [
    pytest.param(args.parent, id=args.parent.name)
    for folder in (ROOT / "tests/recordings/sglang", ROOT / "../shared/sglang/cases")
    for args in sorted(folder.glob("*/args"))
]


def run(case, *flags):
    args = shlex.split((case / "args").read_text())
    if "--engine-version" not in args and "sglang" not in args:
        args += ["--engine-version", "0.33"]
    command = [KVSIM, "run", *args, "--no-spread-arrivals", "--json", *flags]
    return json.loads(subprocess.run(command, cwd=case, stdout=subprocess.PIPE, check=True).stdout)


def assert_holds(got, want, path="summary"):
    """`got` may have more keys than `want`. Only means are inexact."""
    if isinstance(want, dict):
        for key, value in want.items():
            assert_holds(got[key], value, f"{path}.{key}")
    elif isinstance(want, list):
        for index, (one, value) in enumerate(zip(got, want, strict=True)):
            assert_holds(one, value, f"{path}[{index}]")
    elif isinstance(want, float):
        assert got == pytest.approx(want, rel=1e-9, abs=1), path
    else:
        assert got == want, path


def assert_same_rows(produced, recorded):
    """`produced` may have more columns than `recorded`, which is in order of replica."""
    with produced.open() as ours, gzip.open(recorded, "rt") as theirs:
        rows = list(csv.DictReader(ours))
        if "step" in rows[0]:
            rows.sort(key=lambda row: int(row.get("replica", 0)))
        for got, want in zip(rows, csv.DictReader(theirs), strict=True):
            columns = [name for name in want if not name.startswith(POOL_COLUMNS)]
            assert {name: got[name] for name in columns} == {name: want[name] for name in columns}


@pytest.mark.parametrize("case", CASES)
def test_equals_vllm(case, tmp_path):
    assert_equals_recording(case, tmp_path)


@pytest.mark.parametrize("case", SGLANG_CASES)
def test_equals_sglang(case, tmp_path):
    assert_equals_recording(case, tmp_path)


def assert_equals_recording(case, tmp_path):
    tables = [name for name in ("steps", "requests") if (case / f"{name}.csv.gz").exists()]
    summary = run(case, *(f"--{name}-out={tmp_path / name}.csv" for name in tables))

    for name in tables:
        assert_same_rows(tmp_path / f"{name}.csv", case / f"{name}.csv.gz")
    recorded = json.loads((case / "summary.json").read_text())
    recorded = {k: v for k, v in recorded.items() if k not in ("sglang", "max_running_requests")}
    assert_holds(summary, recorded)
    assert_holds(run(case), recorded, "summary without tables")
