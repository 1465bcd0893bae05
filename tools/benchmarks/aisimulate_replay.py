"""Prints the seconds that aisimulate's replay call takes. Runs in the peers' environment."""

import argparse
import csv
import itertools
import json
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from aisimulate._runtime import run_replay_json

TOKENS_PER_ID = 512


def azure_to_mooncake(source: Path, target: Path) -> None:
    """aisimulate reads no trace without hash ids. These are all distinct."""
    rows = list(csv.DictReader(source.read_text().splitlines()))
    start = datetime.fromisoformat(rows[0]["TIMESTAMP"])
    ids = itertools.count()
    with target.open("w") as out:
        for row in rows:
            prompt = int(row["ContextTokens"])
            request = {
                "timestamp": (datetime.fromisoformat(row["TIMESTAMP"]) - start).total_seconds()
                * 1e3,
                "input_length": prompt,
                "output_length": int(row["GeneratedTokens"]),
                "hash_ids": [next(ids) for _ in range(0, prompt, TOKENS_PER_ID)],
            }
            print(json.dumps(request), file=out)


def time_replay(trace: Path, flags: argparse.Namespace) -> float:
    engine: dict[str, Any] = {
        "backend": "vllm",
        "block_size": flags.block_size,
        "num_gpu_blocks": flags.pool_tokens // flags.block_size,
        "max_num_batched_tokens": 8192,
        "max_num_seqs": 256,
        "enable_prefix_caching": True,
        "enable_chunked_prefill": True,
        "timing_model": {"type": "fixed", "prefill_ms": 50.0, "decode_ms": 10.0},
    }
    if flags.acceptance_rates:
        engine["aic_nextn"] = flags.acceptance_rates.count(",") + 1
        engine["aic_nextn_accept_rates"] = flags.acceptance_rates
    spec: dict[str, Any] = {
        "topology": {"kind": "aggregated", "workers": {"initial_workers": flags.replicas}},
        "engine": {"rank": engine},
        "record_per_request": False,
        "requests": [],
    }
    if flags.prefill_replicas:
        sides = {"prefill": flags.prefill_replicas, "decode": flags.replicas}
        spec["topology"] = {"kind": "disaggregated"}
        spec["engine"] = {}
        for side, workers in sides.items():
            spec["topology"][side] = {"initial_workers": workers}
            spec["engine"][side] = {"rank": {**engine, "worker_type": side}}
    traffic = {
        "source_type": "trace",
        "load_type": "trace_timestamps",
        "trace_path": str(trace),
        "trace_format": "mooncake",
        "trace_block_size": TOKENS_PER_ID,
    }
    start = time.perf_counter()
    text = run_replay_json(json.dumps({"spec": spec, "traffic": traffic}))
    seconds = time.perf_counter() - start
    report = json.loads(text)
    if report["completed_requests"] != report["num_requests"]:
        raise SystemExit("aisimulate did not complete every request")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    for name in ("block_size", "pool_tokens", "replicas", "--prefill-replicas"):
        parser.add_argument(name, type=int)
    parser.add_argument("--acceptance-rates")
    flags = parser.parse_args()
    trace = flags.trace
    with tempfile.TemporaryDirectory() as scratch:
        if trace.suffix == ".csv":
            source, trace = trace, Path(scratch, "trace.jsonl")
            azure_to_mooncake(source, trace)
        print(time_replay(trace, flags))


if __name__ == "__main__":
    main()
