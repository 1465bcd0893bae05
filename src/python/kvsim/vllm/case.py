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

from kvsim.clients import Request, request_fields
from kvsim.recording import MILLISECOND, read_rows


def milliseconds(text: str) -> int:
    """As nanoseconds."""
    if not text.endswith("ms"):
        raise ValueError(text)
    return int(text.removesuffix("ms")) * MILLISECOND


def flag_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="args")
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--engine-version", default="0.33")
    add("--trace-block-size", type=int, default=512)
    add("--block-size", type=int)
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
    add("--async-scheduling-depth", type=int)
    add("--cache-aware-admission-window", type=int)
    add("--cache-aware-admission-threshold", type=float)
    add("--speculative-method", choices=("mtp", "eagle", "eagle3", "ngram"))
    add("--num-speculative-tokens", type=int, default=0)
    add("--acceptance-length", type=float)
    add("--replicas", type=int, choices=(1,), default=1)
    add("--prefill-replicas", type=int, choices=(0, 1), default=0)
    add("--prefill.kv-offloading-size", dest="prefill_offloading_size", type=float, default=0.0)
    add("--kv-transfer-bandwidth", type=int)
    add("--data-parallel-size", type=int, default=1)
    add("--enable-expert-parallel", action="store_true")
    add("--request-timeout", type=milliseconds)
    return parser


def parse_flags(words: list[str]) -> argparse.Namespace:
    parser = flag_parser()
    parser.add_argument("trace")
    parser.add_argument("--model", required=True)
    parser.add_argument("--step-time", required=True)
    parser.add_argument("--num-gpu-blocks-override", type=int, required=True)
    parser.add_argument("--max-model-len", type=int, required=True)
    flags = parser.parse_args(words)
    speculation = (flags.speculative_method, flags.num_speculative_tokens, flags.acceptance_length)
    if any(speculation) and not all(speculation):
        parser.error("speculation needs a method, a number of tokens and an acceptance length")
    if bool(flags.prefill_replicas) != bool(flags.kv_transfer_bandwidth):
        parser.error("--prefill-replicas 1 and --kv-transfer-bandwidth go together")
    if flags.prefill_replicas and flags.kv_offloading_size:
        parser.error("of two engines only the first offloads: give --prefill.kv-offloading-size")
    if flags.data_parallel_size > 1 and (flags.prefill_replicas or flags.kv_offloading_size):
        parser.error("data-parallel ranks are driven only without a connector")
    return flags


@dataclass(frozen=True, kw_only=True)
class Layer:
    kind: str
    kv_heads: int = 0
    head_dim: int = 0
    window: int = 0
    output_window: int = 0
    bytes: int = 0
    checkpoint_alignment: int = 0
    draft: bool = False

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
class Job(Request):
    # Its first token ids, made when it arrives. The tokens after them are its own.
    shared_tokens: Callable[[], list[int]]


def expand_ids(row: dict[str, Any], tokens_per_id: int, numbers: dict[int, int]) -> list[int]:
    """`numbers` gives each hash id a small token id, as it is first met."""
    tokens: list[int] = []
    for hash_id in row.get("hash_ids", ()):
        tokens += [numbers.setdefault(hash_id, len(numbers))] * tokens_per_id
    return tokens[: row["input_length"]]


def read_jobs(path: Path, tokens_per_id: int) -> list[Job]:
    numbers: dict[int, int] = {}
    return [
        Job(functools.partial(expand_ids, row, tokens_per_id, numbers), **request_fields(row))
        for row in read_rows(path)
    ]
