import csv
import json
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kvsim

MODEL = {"model": "llama-3.1-8b", "num_gpu_blocks_override": 512}
FLAGS = "--model llama-3.1-8b --num-gpu-blocks-override 512"


def without_chart(report):
    """A call keeps a finer timeline than the command, for its page."""
    return re.sub(r" *(\S+ \S+ ┤|│).*", "", report)


@pytest.mark.parametrize(
    ("call", "line"),
    [
        (
            lambda: kvsim.run("chat.jsonl", **MODEL, async_scheduling=False, watermark=0.05),
            f"run chat.jsonl {FLAGS} --no-async-scheduling --watermark 0.05",
        ),
        (
            lambda: kvsim.run(Path("chat.jsonl"), serve="vllm serve llama-3.1-8b", gpu=None),
            "run chat.jsonl --model llama-3.1-8b",
        ),
        (
            lambda: kvsim.run(
                kvsim.Trace("chat.jsonl"), **MODEL, slo={"ttft": "2s", "tpot": "9ms"}
            ),
            f"run chat.jsonl {FLAGS} --slo ttft=2s,tpot=9ms",
        ),
        (
            lambda: kvsim.size(model="llama-3.1-8b", tokens=[2048, 8192], batch=np.array([1, 16])),
            "size --model llama-3.1-8b --tokens 2048,8192 --batch 1,16",
        ),
        (
            lambda: kvsim.compare(kvsim.Trace("chat.jsonl"), **MODEL, block_size=(16, 64), jobs=2),
            f"compare chat.jsonl {FLAGS} --block-size 16,64",
        ),
        (
            lambda: kvsim.fit(
                "chat.jsonl",
                model="llama-3.1-8b",
                find="num_gpu_blocks_override",
                require="preemptions.total==0",
            ),
            "fit chat.jsonl --model llama-3.1-8b --find num-gpu-blocks-override "
            "--require preemptions.total==0",
        ),
        (
            lambda: kvsim.curve(
                "chat.jsonl", capacity_blocks=[100, 1000], eviction=["lru", "fifo"]
            ),
            "curve chat.jsonl --capacity-blocks 100,1000 --eviction lru,fifo",
        ),
        (lambda: kvsim.stats(kvsim.Trace("chat.jsonl")), "trace stats chat.jsonl"),
    ],
)
def test_a_call_equals_its_command(call, line, command):
    result, printed = call(), json.loads(command(line + " --json").stdout)

    assert result.summary == printed
    assert without_chart(str(result)).endswith(without_chart(command(line).stdout))
    assert len(result.to_pandas()) > 0
    assert result._repr_html_().startswith("<iframe")


@pytest.mark.parametrize("replicas", [1, 3])
@pytest.mark.parametrize("name", ["steps", "requests", "timeline"])
def test_a_table_equals_its_csv(name, replicas):
    settings = {**MODEL, "max_model_len": 2048, "replicas": replicas, "interval": "5s"}
    kvsim.run("chat.jsonl", **settings, **{f"{name}_out": "table.csv"})

    frame = getattr(kvsim.run("chat.jsonl", **settings), name).to_pandas()

    with Path("table.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(frame) == list(rows[0])
    if name == "steps":  # they are in order only within each replica
        frame = frame.sort_values("replica", kind="stable")
        rows.sort(key=lambda row: int(row["replica"]))
    for column in frame.select_dtypes("number"):
        written = [float(row[column] or "nan") for row in rows]
        np.testing.assert_allclose(frame[column].to_numpy(float, na_value=np.nan), written, 1e-6)


def test_a_time_that_never_came_is_masked():
    trace = kvsim.Trace.from_arrays([16, 5000], [1, 1], [0, 0])

    requests = kvsim.run(trace, max_model_len=100, step_time="fixed:7,1", **MODEL).requests

    assert requests["status"].tolist() == ["finished", "rejected"]
    assert requests["finish_ns"].tolist() == [7_000_000, None]


def test_arrays_frames_and_files_give_the_same_run():
    frame = pd.read_json("chat.jsonl", lines=True, dtype=False)
    frame[["timestamp", "input_length", "output_length", "hash_ids"]].to_json(
        "plain.jsonl", orient="records", lines=True
    )
    arrays = kvsim.Trace.from_arrays(
        frame.input_length,
        frame.output_length.to_numpy(),
        frame.timestamp,
        hash_ids=[np.array(ids) for ids in frame.hash_ids],
        time_unit="ms",
    )

    def ledger(trace):
        return kvsim.run(trace, **MODEL).summary["ledger"]

    assert ledger(frame) == ledger("chat.jsonl")
    assert ledger(arrays) == ledger("plain.jsonl")


def test_a_pickled_trace_opens_in_its_own_version_alone():
    trace = kvsim.Trace("chat.jsonl")
    pickled = pickle.dumps(trace)

    assert kvsim.run(pickle.loads(pickled), **MODEL).summary == kvsim.run(trace, **MODEL).summary
    with pytest.raises(kvsim.Error, match=r"pickled by kvsim 9\.9\.9"):
        pickle.loads(pickled.replace(kvsim.__version__.encode(), b"9.9.9"))


def test_a_frame_may_have_dates_and_its_own_column_names():
    sent = pd.to_datetime(["2026-01-01 00:00:00.000", "2026-01-01 00:00:01.500"])
    frame = pd.DataFrame({"when": sent, "a": [32, 48], "b": [2, 3]})

    trace = kvsim.Trace.from_frame(frame, columns={"prompt": "a", "output": "b", "time": "when"})

    assert kvsim.run(trace, **MODEL).requests["arrival_ns"].tolist() == [0, 1_500_000_000]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kvsim.run("chat.jsonl", **MODEL, blok_size=8), "block-size"),
        (lambda: kvsim.run("chat.jsonl", **MODEL, block_size=-1), "at least"),
        (lambda: kvsim.run("chat.jsonl", **MODEL, block_size=[16, 32]), "compare"),
        (lambda: kvsim.run("chat.jsonl", **MODEL, block_size=[]), "empty"),
        (lambda: kvsim.run("absent.jsonl", **MODEL), "absent.jsonl"),
        (lambda: kvsim.run("chat.jsonl", **MODEL, help=True), "help"),
        (lambda: kvsim.run(kvsim.Trace("chat.jsonl"), **MODEL, time_unit="s"), "read already"),
        (lambda: kvsim.run(kvsim.Trace("chat.jsonl"), **MODEL, steps_out="chat.jsonl"), "input"),
        (lambda: kvsim.Trace("chat.jsonl", rate_scale=2), "give rate_scale to the run"),
        (lambda: kvsim.Trace.from_arrays([1, -5], [1, 1]), ":2: "),
        (lambda: kvsim.Trace.from_arrays([1, 2], [1]), "differ in length"),
    ],
)
def test_bad_input_raises(call, message):
    with pytest.raises(kvsim.Error, match=message):
        call()


def scenario(require):
    text = f'[[scenario]]\nname = "s"\ntrace = "chat.jsonl"\nmodel = "llama-3.1-8b"\n{require=}\n'
    Path("s.toml").write_text(text)
    return "s.toml"


def test_check_is_true_only_if_it_passed():
    assert kvsim.check(scenario(["preemptions.total == 0"]))

    failed = kvsim.check(scenario(["steps == 1"]), junit="results.xml")

    assert not failed
    assert "expected steps == 1" in repr(failed)
    assert "<failure" in Path("results.xml").read_text()


def test_a_scenario_that_cannot_be_judged_raises():
    with pytest.raises(kvsim.Error, match=r"s\.toml:\d+.*stepz"):
        kvsim.check(scenario(["stepz == 1"]))


def test_a_run_releases_the_gil(folder):
    """The run blocks on a pipe, which only this thread can fill."""
    subprocess.run(["mkfifo", "pipe"], check=True)
    results = []
    thread = threading.Thread(target=lambda: results.append(kvsim.run("pipe", **MODEL)))
    thread.start()
    (folder / "pipe").write_text('{"timestamp": 0, "input_length": 16, "output_length": 3}\n')
    thread.join()

    assert results[0].summary["tokens"]["output"] == 3


# Hours of work, unless it is stopped.
ENDLESS = """
import os, signal, threading, kvsim
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
trace = kvsim.Trace.from_arrays([16] * 1000, [50_000_000] * 1000, [0] * 1000)
open("long.csv", "w").write("arrival_s,isl,osl\\n" + "0,16,50000000\\n" * 1000)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
kvsim.{}, layers=1, kv_heads=1, head_dim=1, max_num_seqs=1, fast_path=False)
"""


@pytest.mark.parametrize(
    "call", ["run(trace", "compare(trace", "calibrate('long.csv', trace='long.csv'"]
)
def test_ctrl_c_stops_the_work(call):
    script = ENDLESS.format(call)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)

    assert done.returncode == -signal.SIGINT
    assert done.stderr.endswith(b"KeyboardInterrupt\n")


def test_prefill_settings_and_a_servers_file_are_keywords_too(folder):
    (folder / "serve.sh").write_text("vllm serve llama-3.1-8b --max-num-seqs 8")
    for keywords in ({"prefill": {"max_num_seqs": 4}}, {"prefill_max_num_seqs": 4}):
        settings = kvsim.size(serve=Path("serve.sh"), **keywords).summary["settings"]
        assert (settings["max-num-seqs"], settings["prefill.max-num-seqs"]) == (8, 4)


def test_fit_ranks_lists_by_price():
    goal = {"find": "replicas", "require": "steps > 0", "repeats": 0, "end": "5s"}
    lists = {"gpu": ["h100", "l40s"], "gpu_price": {"h100": 3, "l40s": 1}}

    table = kvsim.fit("chat.jsonl", model="llama-3.1-8b", **goal, **lists, allow=["rejected"]).table

    assert table["varied.gpu"].tolist() == ["l40s", "h100"]
    assert table["cost_per_hour"].tolist() == [1, 3]


def test_verbose_logs_why_requests_wait(capfd):
    kvsim.run("chat.jsonl", **MODEL, max_num_seqs=1, end="5s", verbose=True)

    assert "waits, since --max-num-seqs" in capfd.readouterr().err
