"""What the recorders of real engines have in common; see tests/recordings/README.md.

None of kvsim's own code is used, so that a recording is independent of the code that it checks.
"""

import argparse
import csv
import gzip
import io
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MILLISECOND = 10**6
MOST_EMPTY_PLANS = 1000


class NoProgressError(RuntimeError):
    pass


@dataclass
class Outcome:
    """A row of the requests table."""

    request: int
    arrival_ns: int
    status: str = "rejected"
    first_scheduled_ns: int | None = None
    first_token_ns: int | None = None
    finish_ns: int | None = None
    output_tokens: int = 0
    hit_tokens: int = 0
    preemptions: int = 0
    host_hit_tokens: int = 0


@dataclass
class Step:
    """A row of the steps table, without its ledger."""

    step: int
    start_ns: int
    duration_ns: int
    running: int
    waiting: int
    scheduled_tokens: int
    preemptions: int


# The nanoseconds that a step takes, from its scheduled tokens and their requests' context.
Clock = Callable[[int, int], int]


def linear_clock(step_time: str) -> Clock:
    base, per_token, per_context_token = map(int, step_time.removeprefix("linear:").split(","))
    return lambda tokens, context: base + per_token * tokens + per_context_token * context


def release_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def read_args(case: Path) -> list[str]:
    """Paths among them are relative to `case`."""
    return shlex.split((case / "args").read_text())


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Mooncake JSONL, plain or gzip. Each row gains `arrival_ns`, counted from the first."""
    data = path.read_bytes()
    if path.suffix == ".gz":
        data = gzip.decompress(data)
    rows = [json.loads(line) for line in data.splitlines()]
    first = min(row["timestamp"] for row in rows)
    return [row | {"arrival_ns": round((row["timestamp"] - first) * MILLISECOND)} for row in rows]


def write_compressed(path: Path, text: str) -> None:
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_compressed(path, text.getvalue())


def parse_command(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/record", description=description)
    parser.add_argument("cases", metavar="CASE", nargs="+", type=Path)
    parser.add_argument("--no-steps", action="store_true", help="skip steps.csv.gz (large cases)")
    return parser.parse_args()
