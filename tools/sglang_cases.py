"""Writes small random cases for tools/record. Each seed always gives the same case.

Pools are tight and prompts fork often, so that a few hundred steps meet the rare rules.
"""

import argparse
import gzip
import json
import os
import random
from pathlib import Path
from typing import Any

MODELS = Path(__file__).resolve().parents[1] / "src/python/kvsim/sglang/models"


def cut(spans: list[int], length: int) -> list[int]:
    kept: list[int] = []
    for span, end in zip(spans[::2], spans[1::2], strict=True):
        if length > (kept[-1] if kept else 0):
            kept += [span, min(end, length)]
    return kept


def make_trace(rng: random.Random, longest: int, outputs: list[int]) -> list[dict[str, Any]]:
    """Each request starts anew, continues an earlier one, forks from it or repeats its prompt."""
    rows: list[dict[str, Any]] = []
    time, gap = 0, rng.choice([0, 20, 100, 400])
    for index in range(rng.randint(25, 60)):
        time += rng.choice([0, rng.randint(0, 2 * gap)])
        row: dict[str, Any] = {"timestamp": time, "priority": rng.choice([0, 0, 5, 20, 40])}
        spans, fresh = [], rng.randint(1, longest // rng.choice([2, 4, 16]))
        if rows and rng.random() < 0.75:
            earlier = rng.randrange(index)
            before, kind = rows[earlier], rng.choice(["turn", "turn", "fork", "fork", "repeat"])
            shared = {"turn": before["spans"][-1], "repeat": before["input_length"]}
            spans = cut(before["spans"], shared.get(kind, rng.randint(1, before["input_length"])))
            fresh *= kind != "repeat"
            if kind == "turn" and rng.random() < 0.7:
                row["timestamp"] += rng.randint(0, 2000)  # so that the turn before may have ended
        prompt = (spans[-1] if spans else 0) + fresh
        if prompt > longest and rng.random() < 0.85:
            spans, prompt = [], fresh + 1
        output = rng.randint(1, rng.choice(outputs))
        rows.append(row | {"input_length": prompt, "output_length": output})
        rows[-1]["spans"] = [*spans, index, prompt + output]
    rows[0]["kvsim"] = 1
    return rows


def make_flags(rng: random.Random, model: str, context: int) -> list[str]:
    def some(chance: float, *choices: str) -> list[str]:
        return [rng.choice(choices)] if rng.random() < chance else []

    page = rng.choice([1, 1, 4, 16, 64])
    chunk = rng.choice([-1, 128, 256, 256, 512, 2048])
    policy = rng.choice(
        ["fcfs"] * 4 + ["lpm", "lpm", "lof", "dfs-weight", "hrrn", "shortest-prefill-first"]
    )
    flags = [
        f"--context-length {context} --chunked-prefill-size {chunk} --page-size {page}",
        f"--max-total-tokens {int(context * rng.choice([1.1, 1.5, 2, 3, 6])) // 64 * 64}",
        f"--max-running-requests {rng.choice([4, 16, 64, 64])} --schedule-policy {policy}",
        *some(0.6, *(f"--schedule-conservativeness {value}" for value in (0.01, 0.1, 2))),
        *some(0.3, "--disable-overlap-schedule"),
        *some(0.15 * (chunk > 0), "--enable-mixed-chunk"),
        *some(0.2, "--radix-eviction-policy lfu", "--radix-eviction-policy slru"),
        *some(0.15, "--prefill-max-requests 2", "--prefill-decode-interval 3"),
        *some(0.05, "--max-queued-requests 12"),
        *some(0.5 * (chunk < 0), "--max-prefill-tokens 600"),
    ]
    if policy not in ("dfs-weight", "hrrn") and rng.random() < 0.25:
        flags += ["--enable-priority-scheduling", *some(0.5, "--retraction-policy priority")]
        flags += some(0.5, "--schedule-low-priority-values-first", "--disable-priority-preemption")
    if rng.random() < 0.35:
        writes = rng.choice(["through", "through", "through_selective", "back"])
        flags += [f"--enable-hierarchical-cache --hicache-write-policy write_{writes}"]
        flags += [f"--hicache-ratio {rng.choice([1.1, 1.5, 4])}"]
    elif policy != "shortest-prefill-first":
        flags += some(0.12, "--disable-radix-cache")
    if model == "sliding":
        flags += [f"--swa-full-tokens-ratio {rng.choice([0.4, 0.5, 0.8])}"]
    if model == "state":
        flags += [f"--max-mamba-cache-size {rng.choice([12, 20, 40, 100])}"]
        flags += some(0.6, "--mamba-track-interval 64")
        flags += some(0.25, "--hybrid-cache-checkpoints-level 3")
    return flags


def write_case(folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    model = rng.choice(["full", "full", "sliding", "state"])
    context = rng.choice([1024, 2048])
    outputs = rng.choice([[2, 10, 40], [3, 20, 60], [2, 10, 10, 30, 30, 200]])
    caps = ["", "exact", "exact --ignore-eos", "16", "50", "200", "200"]
    longest = context
    if retracts := seed % 3 == 0:  # short prompts, long outputs and a bold admission
        context, longest, outputs, caps = 512, 256, [4, 60, 160], ["exact", "90", "160"]
    rows, cap = make_trace(rng, longest, outputs), rng.choice(caps)
    flags = make_flags(rng, model, context) + retracts * [
        "--schedule-conservativeness 0.01",
        f"--max-total-tokens {rng.choice([768, 1024, 1536])}",
    ]
    folder.mkdir(parents=True, exist_ok=True)
    text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    (folder / "trace.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    args = [
        f"trace.jsonl.gz --model {os.path.relpath(MODELS / model, folder)} --engine sglang",
        "--step-time linear:20000000,30000,20",
        *([f"--max-tokens {cap}"] if cap else []),
        f"--serve 'sglang serve {' '.join(flags)}'",
    ]
    (folder / "args").write_text(" ".join(args) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a folder random-SEED for each")
    parser.add_argument("seeds", metavar="SEED", type=int, nargs="+")
    options = parser.parse_args()
    for seed in options.seeds:
        write_case(options.folder.resolve() / f"random-{seed}", seed)


if __name__ == "__main__":
    main()
