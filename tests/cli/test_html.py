"""What the HTML reports hold. test_html_in_browsers.py uses them as a reader would."""

import json
import re
import shlex

import pytest

POOL = ("--kv-cache-memory-bytes", "4GiB")


def page_data(page):
    return json.loads(re.search('id="data">(.*?)</script>', page.read_text())[1])


@pytest.mark.parametrize(
    "command",
    [
        ("run", "--engine", "sglang", "--block-size", 16, "--slo", "ttft=2s,tpot=50ms", *POOL),
        ("compare", "--async-scheduling", "true,false", "--repeats", 1),
        ("fit", "--require", "preemptions.total == 0", "steps > 1", "--step-time", "fixed:5,1"),
        ("curve", "--capacity", "1GiB,2GiB"),
    ],
)
def test_the_pages_command_repeats_the_result(kvsim, root, command):
    base = (command[0], root / "traces/chat.jsonl", "--model", "llama-3.1-8b", *command[1:])
    first = kvsim.json(*base, "--html", "page.html")
    line = page_data(kvsim.folder / "page.html")["sections"][-1]["command"]
    again = kvsim.json(*shlex.split(line)[1:])
    keys = {"ledger", "latency", "runs", "probes", "points"} & first.keys()
    assert keys
    assert {key: again[key] for key in keys} == {key: first[key] for key in keys}


@pytest.mark.parametrize(
    "command",
    [("run", "--interval", "2ms"), ("compare", "--seed", ",".join(map(str, range(40))))],
)
def test_a_page_stays_under_2_mb(kvsim, root, command):
    trace = root / "traces/chat.jsonl"
    kvsim(command[0], trace, "--model", "llama-3.1-8b", *command[1:], "--html", "page.html")
    assert (kvsim.folder / "page.html").stat().st_size < 2_000_000


def test_a_page_charts_each_of_sglangs_pools(kvsim, root):
    flags = ("--engine", "sglang", "--model", "gpt-oss-20b", "--gpu", "h100")
    kvsim("run", root / "traces/rag.jsonl", *flags, "--html", "page.html")
    sections = page_data(kvsim.folder / "page.html")["sections"]
    charts = next(section for section in sections if "runs" in section)["runs"][0]["charts"]
    series = next(chart for chart in charts if chart["title"] == "Usage of each pool")["series"]
    assert [one["name"] for one in series] == ["Full attention", "Windows"]
    assert all(0 < one["overall"] < 100 for one in series)


def test_a_disaggregated_page_charts_each_side_against_its_own_pool(kvsim, root):
    flags = (
        "--model",
        "llama-3.1-8b",
        "--gpu",
        "h100",
        "--prefill-replicas",
        "1",
        "--replicas",
        "2",
    )
    summary = kvsim.json("run", root / "traces/rag.jsonl", *flags, "--html", "page.html")
    sections = page_data(kvsim.folder / "page.html")["sections"]
    run = next(section for section in sections if "runs" in section)["runs"][0]
    for side, replicas in ("prefill", summary["replicas"][:1]), ("decode", summary["replicas"][1:]):
        ledger = summary[side]["ledger"]
        assert ledger["usable_bytes"] == sum(one["ledger"]["usable_bytes"] for one in replicas)
        means = [one["ledger"]["mean"]["allocated_bytes"] for one in replicas]
        allocated = ledger["mean"]["allocated_bytes"]
        assert 0 <= allocated - sum(means) <= summary["transfers"]["idle_held_bytes"] + 1

        chart = next(chart for chart in run["charts"] if chart["title"] == f"The {side} side")
        series = {one["name"]: one for one in chart["series"]}
        assert series["Capacity"]["overall"] == ledger["usable_bytes"]
        assert series["Allocated"]["overall"] == pytest.approx(allocated)
        peaks = run["columns"][series["Peak allocated"]["column"]]["values"]
        assert max(peaks) == ledger["peak"]["allocated_bytes"] > 0
