"""Prints the seconds that aisimulate's replay call takes. Runs in the peers' environment.

Usage: aisimulate_replay.py TRACE BLOCK_SIZE POOL_TOKENS REPLICAS
"""

import csv
import itertools
import json
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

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


def time_replay(trace: Path, block_size: int, pool_tokens: int, replicas: int) -> float:
    engine = {
        "backend": "vllm",
        "block_size": block_size,
        "num_gpu_blocks": pool_tokens // block_size,
        "max_num_batched_tokens": 8192,
        "max_num_seqs": 256,
        "enable_prefix_caching": True,
        "enable_chunked_prefill": True,
        "timing_model": {"type": "fixed", "prefill_ms": 50.0, "decode_ms": 10.0},
    }
    spec = {
        "topology": {"kind": "aggregated", "workers": {"initial_workers": replicas}},
        "engine": {"rank": engine},
        "record_per_request": False,
        "requests": [],
    }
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
    trace = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        if trace.suffix == ".csv":
            source, trace = trace, Path(scratch, "trace.jsonl")
            azure_to_mooncake(source, trace)
        print(time_replay(trace, *map(int, sys.argv[2:])))


if __name__ == "__main__":
    main()
