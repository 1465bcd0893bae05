"""Published measurements, each with the trace and the settings that replay it."""

import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path

METRICS = ("tpot", "throughput", "ttft")
# Sources that are one laboratory. Any other is its own.
LABORATORIES = {
    "inferencemax-2025": "semianalysis",
    "inferencex-2026": "semianalysis",
    "nvidia-aiconfigurator": "nvidia",
    "trtllm-overview": "nvidia",
}
HASH_BLOCK = 16
SHAPE_COLUMNS = (
    *("input_len", "output_len", "range_ratio", "total_input_tokens", "total_output_tokens"),
    *("distinct_prompts", "request_rate", "prompts"),
)
# The two runs that were published request by request: their flags, mean TPOT and mean TTFT.
RUNS = {
    "rtx4090-llama-3.1-8b": (
        "--model llama-3.1-8b --gpu rtx-4090 --max-num-seqs 256 --max-model-len 32768"
        " --num-gpu-blocks-override 2588",
        {"tpot": 32.4, "ttft": 65_456.6},
    ),
    "rtxpro6000x2-qwen3-32b": (
        "--model qwen3-32b --gpu rtx-pro-6000 --tensor-parallel-size 2 --max-num-seqs 128"
        " --gpu-memory-utilization 0.9",
        {"tpot": 80.3, "ttft": 36_905.2},
    ),
}

Row = dict[str, str]
Settings = dict[str, str]


@dataclass(frozen=True)
class Point:
    name: str
    source: str
    feature: str  # such as "speculation"; empty for plain serving
    trace: Path
    settings: Settings
    measured: dict[str, float]  # by metric: milliseconds, or output tokens a second

    @property
    def laboratory(self) -> str:
        return LABORATORIES.get(self.source, self.source)


def settings_of(flags: str) -> Settings:
    settings = {}
    for flag in f" {flags}".split(" --")[1:]:
        name, _, value = flag.strip().partition(" ")
        settings[name.removeprefix("no-")] = value or str(not name.startswith("no-")).lower()
    return settings


def draw_lengths(row: Row, side: str, dice: random.Random) -> list[int]:
    """Uniform from a share of the length up to it, and scaled to the run's total if it has one."""
    longest = int(row[f"{side}_len"])
    shortest = max(int(longest * float(row["range_ratio"])), 1)
    lengths = [dice.randint(shortest, longest) for _ in range(int(row["prompts"]))]
    total = row[f"total_{side}_tokens"]
    factor = int(total) / sum(lengths) if total else 1
    return [max(round(length * factor), 1) for length in lengths]


def trace_text(row: Row) -> str:
    dice = random.Random(0)
    prompts, outputs = draw_lengths(row, "input", dice), draw_lengths(row, "output", dice)
    lines = []
    for number, (prompt, output) in enumerate(zip(prompts, outputs, strict=True)):
        request: dict[str, object] = {"input_length": prompt, "output_length": output}
        if rate := row["request_rate"]:
            request["timestamp"] = round(1000 * number / float(rate), 3)
        if distinct := row["distinct_prompts"]:
            ids = range(0, prompt, HASH_BLOCK)
            request["hash_ids"] = [number % int(distinct) * len(ids) + i for i in range(len(ids))]
        lines.append(json.dumps(request) + "\n")
    return "".join(lines)


def measurements(row: Row) -> dict[str, float]:
    """Where a row lacks TPOT or output throughput, its other figures may imply them."""
    columns = {"tpot": "tpot_ms", "throughput": "output_tok_s", "ttft": "ttft_ms"}
    known = {metric: float(row[column]) for metric, column in columns.items() if row[column]}
    output = int(row["output_len"])
    if row["e2e_ms"] and row["statistic"] == "batch":
        known["throughput"] = 1000 * int(row["prompts"]) * output / float(row["e2e_ms"])
    elif row["e2e_ms"] and "ttft" in known:
        known.setdefault("tpot", (float(row["e2e_ms"]) - known["ttft"]) / (output - 1))
    if row["total_tok_s"]:
        share = output / (output + int(row["input_len"]))
        known.setdefault("throughput", float(row["total_tok_s"]) * share)
    return known


def parallelism(tensor: str, data: str, expert: str) -> Settings:
    return {
        "tensor-parallel-size": tensor,
        "data-parallel-size": data,
        "enable-expert-parallel": str(int(expert) > 1).lower(),
    }


def feature_settings(row: Row) -> Settings:
    extra = dict(pair.split("=") for pair in row["extra"].split())
    if row["feature"] == "dp-attention":  # `tp` counts the GPUs of all ranks
        return parallelism(str(int(row["tp"]) // int(extra["dp"])), extra["dp"], row["ep"])
    if row["feature"] == "speculation":
        return {
            "speculative-method": "mtp" if extra["method"] == "NEXTN" else extra["method"].lower(),
            "num-speculative-tokens": extra["steps"],
            "acceptance-length": extra["accept_length"],
        }
    if row["feature"] != "disaggregation":
        raise ValueError(f"{row['id']}: no such feature as {row['feature']}")
    decode, prefill = (
        parallelism(*(extra[f"{side}_{size}_size"] for size in ("tp", "attention_dp", "moe_ep")))
        for side in ("decode", "prefill")
    )
    return {
        **decode,
        **{f"prefill.{name}": value for name, value in prefill.items()},
        "replicas": extra["decode_num_workers"],
        "prefill-replicas": extra["prefill_num_workers"],
    }


def row_settings(row: Row, model_folders: list[Path]) -> Settings:
    configs = (folder / row["model"] for folder in model_folders)
    settings = {
        "model": next((str(config) for config in configs if config.is_file()), row["model"]),
        "engine": row["engine"],
        "gpu": row["gpu"],
        "tensor-parallel-size": row["tp"],
        "kv-cache-dtype": row["kv_dtype"],
        **settings_of(f"--max-tokens exact --ignore-eos {row['flags']}"),
    }
    if row["concurrency"]:
        settings["max-concurrency"] = row["concurrency"]
    if row["distinct_prompts"]:
        settings["trace-block-size"] = str(HASH_BLOCK)
    return settings | (feature_settings(row) if row.get("feature") else {})


def read_table(table: Path, data: Path, scratch: Path) -> list[Point]:
    """Writes the traces into `scratch`. Configs are in `data/models`, or beside the table."""
    folders = [data / "models", table.parent / "models"]
    points = []
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            trace = scratch / ("_".join(row[column] for column in SHAPE_COLUMNS) + ".jsonl")
            if not trace.exists():
                trace.write_text(trace_text(row))
            settings = row_settings(row, folders)
            feature = row.get("feature", "")
            points.append(
                Point(row["id"], row["source"], feature, trace, settings, measurements(row))
            )
    return points


def read_runs(data: Path) -> list[Point]:
    common = f"--block-size 16 --trace-block-size {HASH_BLOCK} --max-num-batched-tokens 2048"
    return [
        Point(
            name,
            "kaist-casys",
            "",
            data / "gpu-runs" / name / "trace.jsonl.gz",
            settings_of(f"{flags} {common}"),
            measured,
        )
        for name, (flags, measured) in RUNS.items()
    ]
