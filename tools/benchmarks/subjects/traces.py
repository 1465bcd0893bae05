"""Reading each format, and replaying traces of production size."""

import gzip
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.harness import Bench, engine, kvsim
from benchmarks.table import Row, ratio
from chat_log import ChatLog, manual_sentences

FILE_BYTES = 40_000_000
EPOCH = 1_780_000_000

# Repeated as they are.
SAMPLES = {
    "Qwen-Bailian": "qwen-bailian/traceA_sampled_slice_89rows.jsonl",
    "Weka": "weka/trace_0291.json",
    "Dynamo": "dynamo/pi_request_trace.jsonl.gz",
    "RAGPulse": "ragpulse/0_trace.jsonl",
    "AIPerf": "aiperf/profile_export.jsonl",
    "LLMServingSim": "llmservingsim/vllm_requests.jsonl",
}


def date(seconds: float) -> datetime:
    return datetime(2026, 1, 5) + timedelta(seconds=seconds)


def token_ids(count: int) -> list[int]:
    return [(count + 7919 * place) % 128_000 for place in range(count)]


# What comes before the rows, a row made from its time and lengths, and what comes after.
TEMPLATES: dict[str, tuple[str, Callable[[float, int, int], str], str]] = {
    "Azure": (
        "TIMESTAMP,ContextTokens,GeneratedTokens\n",
        lambda t, p, o: f"{date(t):%F %T.%f}0,{p},{o}\n",
        "",
    ),
    "BurstGPT": (
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n",
        lambda t, p, o: f"{t:.0f},GPT-4,{p},{o},{p + o},Conversation log\n",
        "",
    ),
    "Vidur": (
        "arrived_at,num_prefill_tokens,num_decode_tokens\n",
        lambda t, p, o: f"{t:.6f},{p},{o}\n",
        "",
    ),
    "LiteLLM": (
        "",
        lambda t, p, o: (
            f'{{"request_id":"chatcmpl-{t}","call_type":"acompletion","spend":0.001,'
            f'"prompt_tokens":{p},"completion_tokens":{o},"startTime":"{date(t):%FT%T.%f}Z",'
            f'"model":"llama","session_id":"s-{t // 2}","status":"success"}}\n'
        ),
        "",
    ),
    "GuideLLM": (
        '{"benchmarks":[{"requests":{"successful":[',
        lambda t, p, o: (
            f'{{"request_id":"{t}","request_type":"chat_completions","prompt_tokens":{p},'
            f'"output_tokens":{o},"request_start_time":{EPOCH + t},"request_latency":{o / 37}}},'
        ),
        "{}]}}]}",
    ),
    "SGLang": (
        "",
        lambda t, p, o: (
            f"[{date(t):%F %T}] Finish: obj=GenerateReqInput(rid='a', input_ids={token_ids(p)}), "
            f"out={{'meta_info': {{'prompt_tokens': {p}, 'completion_tokens': {o}, "
            f"'request_received_ts': {EPOCH + t}}}}}\n"
        ),
        "",
    ),
    "Token ids": (
        "",
        lambda t, p, o: f'{{"arrival_s":{t},"input_ids":{token_ids(p)},"output_length":{o}}}\n',
        "",
    ),
}


def azure_requests(bench: Bench) -> Iterator[tuple[float, int, int]]:
    """The Azure hour without end, as seconds and the two lengths."""
    lines = (bench.data / "traces/vidur/splitwise_conv.csv").read_text().splitlines()[1:]
    rows = [(float(t), int(p), int(o)) for t, p, o in (line.split(",") for line in lines)]
    for hour in itertools.count():
        yield from ((3600 * hour + t, p, o) for t, p, o in rows)


def mooncake_lines(bench: Bench) -> Iterator[str]:
    """The Mooncake hour without end. Hours share their first block and nothing else."""
    rows = [json.loads(line) for line in bench.mooncake.read_text().splitlines()]
    ids = 1 + max(max(row["hash_ids"]) for row in rows)
    for hour in itertools.count():
        for row in rows:
            hashes = [number and number + hour * ids for number in row["hash_ids"]]
            time = row["timestamp"] + hour * 3_600_000
            yield json.dumps(row | {"timestamp": time, "hash_ids": hashes}) + "\n"


def enough(parts: Iterable[str]) -> Iterator[str]:
    size = 0
    for part in parts:
        yield part
        size += len(part)
        if size >= FILE_BYTES:
            return


def write(path: Path, *parts: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(itertools.chain(*parts))
    return path


def vllm_bench(bench: Bench) -> str:
    times, prompts, outputs = zip(*itertools.islice(azure_requests(bench), 10_000), strict=True)
    gaps = [[1 / (37 + token) for token in range(count)] for count in outputs]
    lists = {"input_lens": prompts, "output_lens": outputs, "itls": gaps, "start_times": times}
    return json.dumps(lists)


def files_by_format(bench: Bench) -> Iterator[tuple[str, Path]]:
    path = bench.scratch / "trace"
    yield "Mooncake", write(path, enough(mooncake_lines(bench)))
    for name, sample in SAMPLES.items():
        data = (bench.data / "traces" / sample).read_bytes()
        text = (gzip.decompress(data) if sample.endswith(".gz") else data).decode()
        yield name, write(path, enough(itertools.repeat(text + "\n")))
    for name, (head, row, tail) in TEMPLATES.items():
        yield (
            name,
            write(path, [head], enough(itertools.starmap(row, azure_requests(bench))), [tail]),
        )
    yield "vllm bench", write(path, [vllm_bench(bench)])


def reading(bench: Bench) -> Iterator[Row]:
    for name, path in files_by_format(bench):
        (seconds,) = bench.bests(kvsim("trace", "stats", path))
        yield Row(f"`trace stats` on {name}", path.stat().st_size / seconds / 1e6, " MB/s", 150)


def text_logs(bench: Bench) -> Iterator[Row]:
    for name, has_timestamp in (("an agent's text", False), ("text with timestamps", True)):
        log = ChatLog(sessions=400, turns=20, is_agent=True, has_timestamp=has_timestamp)
        rows = (json.dumps(row) + "\n" for row in log.rows(manual_sentences()))
        path = write(bench.scratch / "trace", rows)
        size = path.stat().st_size
        (seconds,) = bench.bests(kvsim("trace", "stats", path))
        yield Row(f"`trace stats` on {name}", size / seconds / 1e6, " MB/s", 300)
        peak = bench.peak_mib("trace", "stats", path)
        yield Row(f"the same: peak memory, for {size >> 20} MiB", peak, " MiB", at_most=64)


def scale(bench: Bench) -> Iterator[Row]:
    small, large = (
        write(bench.scratch / name, itertools.islice(mooncake_lines(bench), count))
        for name, count in (("tenth", 100_000), ("trace", 1_000_000))
    )
    peak = bench.peak_mib("run", large, *engine())
    yield Row("1,000,000 Mooncake requests: peak memory", peak, " MiB", at_most=400)
    tenth, whole = bench.bests(*(kvsim("run", path, *engine()) for path in (small, large)))
    yield ratio("1,000,000 Mooncake requests / 100,000", whole, tenth, at_most=12)


def measure(bench: Bench) -> Iterator[Row]:
    yield from reading(bench)
    yield from text_logs(bench)
    yield from scale(bench)
