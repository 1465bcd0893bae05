"""Logs through the command: folders, headers beside a file, and what may be shown."""

import asyncio
import gzip
import json
import runpy

import pytest

LLAMA = ("--model", "llama-3.1-8b", "--gpu", "h100")
BLIS = "session_id,prefix_length,input_tokens,output_tokens,server_input_tokens,arrival_time_us,"


def figures(stats):
    return stats["requests"], stats["input_tokens"], stats["span_s"]


def test_a_blis_header_says_that_rows_hold_only_what_a_turn_adds(kvsim):
    rows = "s,0,20000,300,0,0,\ns,0,500,200,0,1,\ns,0,700,100,0,2,\ns,0,0,100,0,1000000,9000\n"
    kvsim.write("run/trace.csv", f"{BLIS}input_tokens_reset\n{rows}")
    assert "YAML header" in kvsim.error("trace", "stats", "run")
    kvsim.write("run/trace.yaml", "trace_version: 3\nsession_context_growth: accumulate\n")
    assert figures(kvsim.json("trace", "stats", "run")) == (4, 71_500, 1)


def test_observed_values_come_before_planned_ones(kvsim):
    rows = ",0,100,30,135,0,1790000000000000\n,0,100,30,135,1000000,1790000005000000\n"
    trace = kvsim.write("observed.csv", f"{BLIS}send_time_us\n{rows}")
    assert figures(kvsim.json("trace", "stats", trace)) == (2, 270, 5)


def test_a_tools_folder_is_read_past_its_other_files_but_not_past_a_broken_trace(kvsim):
    lengths = {"input_sequence_length": {"value": 9}, "output_sequence_length": {"value": 3}}
    row = json.dumps({"metadata": {"request_start_ns": 1}, "metrics": lengths})
    payload = {"messages": [{"role": "user", "content": "hello there"}], "max_tokens": 5}
    kvsim.write("out/profile_export.jsonl", row)
    kvsim.write("out/inputs.json", json.dumps({"data": [{"payloads": [payload]}]}, indent=2))
    kvsim.write("out/profile_export_aiperf.json", '{"input_sequence_length": {"avg": 9}}')
    kvsim.write("out/profile_export_aiperf.csv", "Metric,avg\nRequest Count,1\n")
    kvsim.write("out/logs/aiperf.log", "started\n")
    stats = kvsim.json("trace", "stats", "out", "out/profile_export.jsonl")
    assert (stats["requests"], stats["skipped"]) == (1, 0)
    assert "inputs.json" in str(stats["warnings"])
    kvsim.write("out/more.jsonl", row[:-5])
    assert "more.jsonl:1" in kvsim.error("trace", "stats", "out")


def test_a_converted_rate_paces_closed_loop_clients_as_the_source_did(kvsim, root):
    source = (root / "traces/chat.jsonl", "--end", "20s", "--request-rate", 1)
    kvsim("trace", "convert", *source, "-o", "paced.jsonl")
    clients = (*LLAMA, "--max-concurrency", 8)
    converted = kvsim.json("run", "paced.jsonl", *clients)
    assert converted["simulated_ns"] == kvsim.json("run", *source, *clients)["simulated_ns"]


def test_no_run_passes_the_ceiling(kvsim, root):
    trace = root / "traces/agent.jsonl"
    run = kvsim.json("run", trace, *LLAMA, "--block-size", 1)["prefix"]["hit_rate"]
    assert run <= kvsim.json("trace", "stats", trace)["max_hit_rate"] < run + 0.01


def test_a_break_costs_what_mending_it_gains(kvsim, root):
    sample = root / "traces/gateway.jsonl.gz"
    rows = [json.loads(line) for line in gzip.decompress(sample.read_bytes()).splitlines()]
    for row in rows:
        system = row["request"]["messages"][0]
        system["content"] = system["content"].replace(row["timestamp"][11:19], "14:00:00")
    mended = kvsim.write("mended.jsonl", "\n".join(map(json.dumps, rows)))
    before, after = (kvsim.json("trace", "stats", log) for log in (sample, mended))
    (found,) = before["prefix_breaks"]
    assert "system prompt" in found["where"]
    gain = after["max_hit_rate"] - before["max_hit_rate"]
    assert found["lost_fraction"] == pytest.approx(gain, rel=0.03)
    assert after["prefix_breaks"] == []


def test_logged_text_is_shown_only_on_request(kvsim, root):
    sample = root / "traces/gateway.jsonl.gz"
    outputs = [
        kvsim("trace", "stats", sample, "--json").stdout,
        kvsim("trace", "convert", sample, "-o", "-").stdout,
        kvsim("run", sample, *LLAMA, "--start", "14:05", "--html", "-").stdout,
    ]
    assert not any("The time is" in output for output in outputs)
    assert "The time is" in kvsim("trace", "stats", sample, "--show-text", "--json").stdout


def test_the_capture_recipe_writes_a_log_that_is_read(kvsim, root, monkeypatch):
    monkeypatch.chdir(kvsim.folder)
    usage = {
        "prompt_tokens": 12,
        "completion_tokens": 2,
        "prompt_tokens_details": {"cached_tokens": 3},
    }

    async def server(scope, receive, send):
        await receive()
        await send({"status": 200})
        await send({"body": f"data: {json.dumps({'usage': usage})}\n\ndata: [DONE]\n\n".encode()})

    async def receive():
        return {"body": b'{"messages": [{"role": "user", "content": "hello there"}]}'}

    capture = runpy.run_path(str(root / "docs/example/capture.py"))["Capture"](server)
    asyncio.run(capture({"path": "/v1/chat/completions"}, receive, lambda _: asyncio.sleep(0)))
    run = kvsim.json("run", "requests.jsonl", *LLAMA)
    assert (run["tokens"]["prompt"], run["prefix"]["logged_hit_rate"]) == (12, 0.25)
