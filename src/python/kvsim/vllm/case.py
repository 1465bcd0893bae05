"""Reads the flags, the layout and the trace of a case; see tests/recordings/README.md.

None of kvsim's readers is used, so that a recording is independent of the code that it checks.
"""

import argparse
import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kvsim.recording import read_rows


def parse_flags(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="args")
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("trace")
    add("--model", required=True)
    add("--step-time", required=True)
    add("--num-gpu-blocks-override", type=int, required=True)
    add("--max-model-len", type=int, required=True)
    add("--trace-block-size", type=int, default=512)
    add("--block-size", type=int, default=16)
    add("--max-num-seqs", type=int, default=1024)
    add("--max-num-batched-tokens", type=int, default=8192)
    add("--long-prefill-token-threshold", type=int, default=0)
    add("--scheduling-policy", default="fcfs")
    add("--watermark", type=float, default=0.0)
    add("--kv-offloading-size", type=float, default=0.0)
    add("--kv-offloading-bandwidth", type=int, default=25 * 10**9)
    add("--prefix-cache-retention-interval", default="0")
    add("--enable-prefix-caching", action=switch, default=True)
    add("--enable-chunked-prefill", action=switch, default=True)
    add("--scheduler-reserve-full-isl", action=switch, default=True)
    add("--async-scheduling", action=switch, default=True)
    add("--disable-hybrid-kv-cache-manager", action="store_true")
    return parser.parse_args(words)


@dataclass(frozen=True)
class Layer:
    kind: str
    kv_heads: int = 0
    head_dim: int = 0
    window: int = 0
    bytes: int = 0

    @property
    def token_bytes(self) -> int:
        return 2 * self.kv_heads * self.head_dim * 2

    def live_tokens(self, computed: int) -> int:
        if self.kind == "sliding":
            return min(computed, self.window)
        if self.kind == "chunked":
            return (computed - 1) % self.window + 1
        return computed


def read_layers(path: Path) -> list[Layer]:
    layout = json.loads(path.read_text())
    period: list[Layer] = []
    for entry in layout["cache_layers"]:
        count = entry.pop("count", 1)
        period += [Layer(**entry)] * count
    return period * int(layout.get("repeat", 1))


@dataclass(frozen=True)
class Job:
    """A request to send."""

    arrival_ns: int
    prompt: int
    output: int
    priority: int
    # Its first token ids, made when it arrives. The tokens after them are its own.
    shared_tokens: Callable[[], list[int]]


def expand_ids(row: dict[str, Any], tokens_per_id: int) -> list[int]:
    tokens: list[int] = []
    for hash_id in row.get("hash_ids", ()):
        tokens += [hash_id] * tokens_per_id
    return tokens[: row["input_length"]]


def read_jobs(path: Path, tokens_per_id: int) -> list[Job]:
    return [
        Job(
            arrival_ns=row["arrival_ns"],
            prompt=row["input_length"],
            output=row["output_length"],
            priority=row.get("priority", 0),
            shared_tokens=functools.partial(expand_ids, row, tokens_per_id),
        )
        for row in read_rows(path)
    ]
