"""`kvsim trace`, and how `run` reads and shapes traces."""

import csv
import gzip
import json
import re

import pytest

MODEL = ("--layers", 1, "--kv-heads", 1, "--head-dim", 8, "--step-time", "fixed:10,10")
MODEL += ("--block-size", 16)
KINDS = ("chat", "agent", "rag", "mixed", "burst")
FIGURES = ("requests", "input_tokens", "output_tokens", "max_input", "span_s", "ideal_hit_tokens")
CSV = b"time_s,isl,osl\n0,40,5\n2,50,7\n"

PUBLIC = {
    "mooncake/conversation_trace.jsonl": (12031, 144793823, 4122048, 126195, 3536.999, 54063104),
    "mooncake/synthetic_trace.jsonl": (3993, 61194628, 595432, 191378, 1022.025, 39802880),
    "mooncake/arxiv_trace_head1000_slice.jsonl": (1000, 9792030, 199084, 121290, 177.098, 3823616),
    "azure/AzureLLMInferenceTrace_conv.csv": (19366, 22361870, 4088665, 14050, 3501.722, None),
    "azure/AzureLLMInferenceTrace_code.csv": (8819, 18059974, 245896, 7437, 3435.948, None),
    "qwen-bailian/traceA_sampled_slice_89rows.jsonl": (89, 134288, 30381, 14257, 108.67, 23744),
    "burstgpt/BurstGPT_1_head400_slice.csv": (383, 208189, 110612, 2126, 37269, None),
    "burstgpt/BurstGPT_3_head60_slice.csv": (60, 41481, 15698, 5866, 17258, None),
    "burstgpt/BurstGPT_without_fails_1_gpt4_conversation_slice.csv": (
        48289,
        39994908,
        12957188,
        29665,
        5269569,
        None,
    ),
    "vidur/splitwise_conv.csv": (19366, 22361870, 4088665, 14050, 3501.722, None),
    "weka/trace_0002.json": (33, 1508817, 18463, 69787, 2074, 1409280),
    "weka/trace_0291.json": (32, 2254119, 19504, 101059, 1363, 2022592),
    "dynamo/pi_request_trace.jsonl.gz": (17, 66520, 8094, 8780, 162.147, 47680),
    "ragpulse/0_trace.jsonl": (7106, 20917099, 2012676, 7712, 604603, None),
    "aiperf/profile_export.jsonl": (89, 48950, 21624, 550, 0.02, None),
    "llmservingsim/vllm_requests.jsonl": (300, 257239, 195753, 3998, 29.101, None),
    "llmservingsim/example_trace.jsonl": (10, 120, 591, 22, 0.98, 36),
}


def figures(stats):
    return tuple(stats[key] for key in FIGURES)


def replay(kvsim, trace, *flags):
    """The results of a run under memory pressure, without what only describes its input."""
    result = kvsim.json("run", trace, *MODEL, "--num-gpu-blocks-override", 13_000, *flags)
    return {key: result[key] for key in ("steps", "tokens", "ledger", "latency", "prefix")}


def hits(kvsim, trace, *flags):
    return replay(kvsim, trace, *flags)["tokens"]["hit"]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_trace_gives_its_figures_and_replays_the_same_once_converted(kvsim, shared, name):
    path = shared / "traces" / name
    assert figures(kvsim.json("trace", "stats", path)) == pytest.approx(PUBLIC[name], abs=1e-3)
    kvsim("trace", "convert", path, "-o", "out.jsonl")
    assert figures(kvsim.json("trace", "stats", "out.jsonl")) == pytest.approx(
        PUBLIC[name], abs=1e-3
    )
    assert replay(kvsim, "out.jsonl") == replay(kvsim, path)


def test_reusing_outputs_comes_nearer_to_what_a_real_server_cached(kvsim, shared):
    path = shared / "traces/dynamo/pi_request_trace.jsonl.gz"
    events = [json.loads(line)["event"] for line in gzip.decompress(path.read_bytes()).splitlines()]
    cached = [e["request"]["cached_tokens"] for e in events if e["event_type"] == "request_end"]

    def error_in_later_turns(flag):
        kvsim("run", path, *MODEL, flag, "--requests-out", "requests.csv")
        rows = csv.DictReader((kvsim.folder / "requests.csv").read_text().splitlines())
        pairs = zip(rows, cached, strict=True)
        return sum(int(row["hit_tokens"]) for row, real in pairs if real) / sum(cached) - 1

    assert 0 < error_in_later_turns("--reuse-outputs") < 0.05
    assert error_in_later_turns("--no-reuse-outputs") < -0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_committed_trace_is_what_its_documented_command_makes(kvsim, root, kind):
    command = re.search(
        rf"`kvsim (trace generate {kind} .*?)`", (root / "traces/README.md").read_text()
    )
    made = kvsim(*command[1].split(), "-o", "-").stdout
    assert made == (root / f"traces/{kind}.jsonl").read_text()


def test_the_next_turn_hits_the_tokens_that_the_last_one_generated(kvsim):
    trace = kvsim.write("t.csv", "time_s,isl,osl,session_id\n0,64,33,a\n9,120,1,a\n")
    assert hits(kvsim, trace) == 96
    assert hits(kvsim, trace, "--no-reuse-outputs") == 64


def test_more_ids_than_the_length_allows_is_an_error_with_the_expected_count(kvsim):
    kvsim.trace((20, 1, 0, [1, 2]))
    message = kvsim.error("run", "trace.jsonl", *MODEL, "--trace-block-size", 512)
    assert "trace.jsonl:1: 2 hash ids for 20 tokens; expected 1" in message


def test_memory_follows_the_ids_and_not_the_tokens(kvsim):
    rows = ((131_072, 1, row, [0, row + 1]) for row in range(100_000))
    flags = (kvsim.trace(*rows), *MODEL, "--trace-block-size", 65_536, "--json")
    result = json.loads(kvsim("run", *flags, "--num-gpu-blocks-override", 20_000).stdout)
    assert result["tokens"]["prompt"] == 100_000 * 131_072  # 49 GiB as 32-bit ids
    assert result["tokens"]["hit"] == 99_999 * 65_536


def test_with_nothing_to_go_on_the_hit_rate_is_unknown(kvsim):
    trace = kvsim.write("t.csv", CSV.decode())
    assert replay(kvsim, trace)["prefix"]["hit_rate"] is None
    assert "assumes no reuse" in kvsim("run", trace, *MODEL).stdout
    assert hits(kvsim, trace, "--shared-prefix-tokens", 32) == 32


def test_a_trace_without_times_needs_a_rate_or_a_concurrency(kvsim):
    trace = kvsim.write("t.csv", "isl,osl\n40,5\n50,7\n")
    assert "--request-rate or --max-concurrency" in kvsim.error("run", trace, *MODEL)
    assert kvsim.json("trace", "stats", trace)["span_s"] is None
    for flag in ("--request-rate", "--max-concurrency"):
        assert replay(kvsim, trace, flag, 1)["tokens"]["output"] == 12


def test_each_load_flag_reaches_the_trace(kvsim):
    trace = kvsim.write("t.csv", "at,in,out\n0,1,1\n2,2,1\n2,4,1\n4,8,1\n")
    reading = ("--columns", "time=at,prompt=in,output=out", "--time-unit", "s")
    for flags, expected in {
        "--rate-scale 4": (15, 1),
        "--start 1s --end 4s": (6, 0),
        "--end 3s --spread-arrivals --start 0s": (7, 3),
    }.items():
        stats = kvsim.json("trace", "stats", trace, *reading, *flags.split())
        assert (stats["input_tokens"], stats["span_s"]) == expected, flags


def zstd(data):
    """One frame that holds one raw block. REQUIRES: under 256 bytes."""
    return (
        b"\x28\xb5\x2f\xfd\x20"
        + bytes([len(data)])
        + (len(data) << 3 | 1).to_bytes(3, "little")
        + data
    )


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_compressed_files_may_be_joined_but_not_cut(kvsim, compress):
    path = kvsim.folder / "t"
    path.write_bytes(compress(CSV[:20]) + compress(CSV[20:]))
    with path.open("rb") as file:
        assert figures(kvsim.json("trace", "stats", "-", stdin=file)) == (2, 90, 12, 50, 2, None)
    path.write_bytes(compress(CSV)[:-3])
    assert "t:1: the compressed file is cut short" in kvsim.error("trace", "stats", path)


def test_files_and_folders_make_one_trace(kvsim):
    kvsim.trace((1024, 1, 500, [1, 2]), name="day/b/late.jsonl")
    kvsim.trace((1024, 1, 0, [1, 3]), name="day/a.jsonl")
    kvsim.write("day/README.md", "notes")
    kvsim.write("day/.cache/c.jsonl", "{")
    kvsim.write("day/empty.jsonl", "")
    assert figures(kvsim.json("trace", "stats", "day")) == (2, 2048, 2, 1024, 0.5, 512)
    message = kvsim.error("trace", "stats", "day", kvsim.write("t.csv", CSV.decode()))
    assert "t.csv:2: this file is in the generic format and an earlier one in mooncake" in message
    assert "absent: cannot read" in kvsim.error("trace", "stats", "absent")


def test_a_failed_conversion_leaves_every_file_as_it_was(kvsim):
    source = kvsim.write("t.csv", CSV.decode() + "3,x,1\n")
    out = kvsim.write("out.jsonl", "old")
    assert "t.csv:4: isl must be a number" in kvsim.error("trace", "convert", source, "-o", out)
    kvsim.error("trace", "convert", source, "--skip-bad-rows", "-o", source)
    assert (out.read_text(), source.read_bytes()[: len(CSV)]) == ("old", CSV)
    assert kvsim.json("trace", "convert", source, "--skip-bad-rows", "-o", out)["skipped"] == 1


def test_stats_say_what_was_assumed(kvsim, root):
    text = kvsim("trace", "stats", root / "traces/chat.jsonl").stdout
    assert "timestamp is read as milliseconds" in text
    assert "a hash id stands for 128 tokens" in text
