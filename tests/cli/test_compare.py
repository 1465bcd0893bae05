"""kvsim compare."""

import csv
import json

import pytest

MODEL = ("--model", "llama-3.1-8b")


@pytest.fixture
def chat(root):
    return root / "traces/chat.jsonl"


def column(result, *path):
    values = result["runs"]
    for key in path:
        values = [value[key] for value in values]
    return values


@pytest.mark.parametrize(
    "lists",
    [
        {"block-size": [16, 64], "admission": ["vllm", "sglang"]},
        {"eviction": ["lru", "lfu"], "kv-offloading-size": [0, 8]},
        {"replicas": [1, 3], "router": ["round-robin", "dynamo"]},
        {"reuse-outputs": [True, False], "step-time": ["fixed:5,1", "linear:1e6,1e3,0"]},
    ],
)
def test_each_cell_equals_the_single_run_in_grid_order(kvsim, chat, lists):
    base = (chat, *MODEL, "--kv-cache-memory-bytes", "4GiB")
    flags = [f"--{name}={','.join(map(str, values))}" for name, values in lists.items()]
    runs = kvsim.json("compare", *base, *flags)["runs"]
    (outer, outer_values), (inner, inner_values) = lists.items()
    assert [run["varied"] for run in runs] == [
        {outer: a, inner: b} for a in outer_values for b in inner_values
    ]
    for run in runs:
        single = kvsim.json("run", *base, *(f"--{k}={v}" for k, v in run["varied"].items()))
        assert {key: run[key] for key in single} == single


def test_output_does_not_depend_on_the_threads(kvsim, chat):
    command = ("compare", chat, *MODEL, "--num-gpu-blocks-override", 1024, "--repeats", 2, "--json")
    assert kvsim(*command, "--jobs", 1).stdout == kvsim(*command, "--jobs", 5).stdout


def test_by_default_block_sizes_share_the_bytes_of_a_pool_given_in_blocks(kvsim, chat):
    result = kvsim.json("compare", chat, *MODEL, "--num-gpu-blocks-override", 4096)
    assert column(result, "pool", "block_size") == [16, 32, 64, 128, 256]
    assert set(column(result, "pool", "bytes")) == {4096 * 16 * 131072}
    assert any("Kernel speed" in note for note in result["notes"])


def test_engines_with_other_block_sizes_get_the_same_bytes_too(kvsim, chat):
    flags = ("--num-gpu-blocks-override", 4096, "--engine", "vllm,sglang,trtllm")
    assert column(kvsim.json("compare", chat, *MODEL, *flags), "pool", "blocks") == [
        4096,
        262145,
        8192,
    ]


def test_repeats_give_every_row_a_spread_and_leave_the_exact_run_alone(kvsim, chat):
    base = ("compare", chat, *MODEL, "--block-size", "16,32")
    plain, repeated = kvsim.json(*base), kvsim.json(*base, "--repeats", 3)
    assert ["spread" in run for run in plain["runs"]] == [True, False]
    assert column(plain, "latency") == column(repeated, "latency")
    for spread in column(repeated, "spread", "latency.ttft_ms.p99"):
        assert spread["min"] < spread["mean"] < spread["max"]


def test_runs_that_do_not_differ_are_said_not_to(kvsim, chat):
    text = kvsim("compare", chat, *MODEL, "--max-num-seqs", "512,1024").stdout
    assert " ".join(text.split("\n\n")[0].split()) == (
        "No material difference, so take max-num-seqs=1024, which needs no change to your settings."
    )


def test_a_tie_keeps_the_block_size_in_use(kvsim):
    base = ("compare", kvsim.trace((255, 1)), *MODEL)
    for flags, size in [((), 64), (("--block-size", 128), 128)]:
        result = kvsim.json(*base, *flags)
        assert result["runs"][result["verdict"]["recommended"]]["varied"] == {"block-size": size}


def test_rows_are_named_by_the_block_size_really_used_each_once(kvsim):
    flags = ("--model", "qwen3.5-27b", "--block-size", "32,64,1024")
    result = kvsim.json("compare", kvsim.trace((64, 2)), *flags)
    assert column(result, "varied", "block-size") == column(result, "pool", "block_size")
    assert column(result, "varied", "block-size") == [832, 1024]


def test_a_policy_that_knows_the_future_is_not_recommended(kvsim, chat):
    flags = ("--kv-cache-memory-bytes", "6GiB", "--eviction", "belady,lru")
    result = kvsim.json("compare", chat, *MODEL, *flags)
    assert column(result, "prefix", "hit_rate")[0] > column(result, "prefix", "hit_rate")[1]
    assert result["verdict"]["best"] == [1]


def test_releases_are_compared_as_an_upgrade(kvsim):
    """17 tokens leave 15 of 32 slots empty, or 47 of 64, and no client feels it."""
    trace = kvsim.trace(*[(17, 1, 100 * i) for i in range(10)])
    result = kvsim.json("compare", trace, *MODEL, "--engine-version", "0.36,0.33")
    assert "from 0.33 to 0.36 raises waste from 46.9% to 73.4%" in result["verdict"]["text"]
    assert "--block-size from 16 to 64" in result["notes"][0]
    assert result["verdict"]["recommended"] == 0


def test_the_verdict_names_the_run_that_wastes_less(kvsim):
    trace = kvsim.trace(*[(17, 1, 100 * i) for i in range(10)])
    verdict = kvsim.json("compare", trace, *MODEL, "--block-size", "256,32")["verdict"]
    assert verdict["best"] == [1]
    assert verdict["text"] == (
        "Take block-size=32: its peak allocated is 4.00 MiB, against 32.0 MiB with block-size=256."
    )
    gap = verdict["differences"][0]["text"]
    assert gap == "waste: 46.9% with block-size=32, against 93.4% with block-size=256"


def test_a_refused_block_size_does_not_hide_the_best_of_the_others(kvsim):
    trace = kvsim.trace(*[(17, 1, 100 * i) for i in range(10)])
    assert kvsim.json("compare", trace, *MODEL, "--block-size", "1,256,32")["verdict"]["best"] == [
        2
    ]


def test_a_run_that_falls_behind_does_not_win_by_holding_less(kvsim):
    trace = kvsim.trace(*[(64, 10, 50 * i) for i in range(100)])
    flags = ("--step-time", "linear:1e7,0,0", "--max-num-seqs", "1,8")
    result = kvsim.json("compare", trace, *MODEL, *flags)
    assert [list(marks) for marks in column(result, "marks")] == [["overloaded"], []]
    assert result["verdict"]["best"] == [1]


def test_no_block_size_loses_by_hits_that_the_trace_cannot_show(kvsim, chat):
    """A window is kept at a prompt's last whole block, which at 16 lies past its last hash."""
    result = kvsim.json("compare", chat, "--model", "gpt-oss-20b", "--block-size", "16,128")
    small, large = column(result, "prefix", "hit_rate")
    assert small + 0.05 < large <= small + result["runs"][0]["unseen_hit_rate"]
    assert "prefix.hit_rate" not in [gap["metric"] for gap in result["verdict"]["differences"]]


def test_the_report_says_what_was_simulated_and_assumed(kvsim, chat):
    text = kvsim("compare", chat, *MODEL, "--admission", "vllm,orca-oracle").stdout
    assert "unbounded" in text
    assert "Assumed for admission=orca-oracle: orca-oracle is an oracle" in text


def test_a_wide_table_is_folded_and_loses_no_cell(kvsim, root):
    fleet = ("--model", "gemma-3-27b", "--gpu", "h200", "--replicas", 4, "--slo", "ttft=2s")
    lists = ("--router", "round-robin,sglang", "--kv-offloading-size", "0,64")
    text = kvsim("compare", root / "traces/agent.jsonl", *fleet, *lists, "--html", "c.html").stdout
    assert max(map(len, text.splitlines())) <= 120
    page = (kvsim.folder / "c.html").read_text()
    rows, _ = json.JSONDecoder().raw_decode(page, page.index('[["router"'))
    for router, size, *cells in (row for row in rows[1:] if row[0]):
        parts = [line.split() for line in text.splitlines() if line.split()[:2] == [router, size]]
        assert len(parts) == 3
        assert [word for part in parts for word in part[2:]] == " ".join(cells).split()


def test_turning_work_away_is_marked_and_never_wins(kvsim):
    trace = kvsim.trace((16, 1), (4000, 100))
    result = kvsim.json("compare", trace, *MODEL, "--max-model-len", "100,4050,8192")
    assert column(result, "marks") == [
        {"turned_away": "1 rejected"},
        {"turned_away": "1 truncated"},
        {},
    ]
    assert result["verdict"]["best"] == [2]


def test_a_combination_that_cannot_start_is_a_row(kvsim):
    base = ("compare", kvsim.trace((16, 1)), *MODEL, "--max-model-len", 1024)
    sizes = "--num-gpu-blocks-override"
    first, second = kvsim.json(*base, sizes, "8,100")["runs"]
    assert "enlarge the pool" in first["error"]
    assert second["requests"]["finished"] == 1
    assert "spread" in second
    assert "cannot start" in kvsim(*base, sizes, "8,100").stdout
    assert "enlarge the pool" in kvsim.error(*base, sizes, "8,9")


def test_sharing_finer_than_the_hashes_is_bounded(kvsim):
    trace = kvsim.trace((1024, 1, 0, [1, 2]), (1024, 1, 1000, [1, 3]))
    command = ("compare", trace, *MODEL, "--block-size", "16,256,512")
    assert column(kvsim.json(*command), "unseen_hit_rate") == [496 / 1024, 256 / 1024, 0]
    assert "hashed at 512 tokens" in kvsim(*command).stdout


def test_block_sizes_that_are_refused_or_overridden_are_marked(kvsim, root):
    trace = kvsim.trace((64, 2))
    marks = column(kvsim.json("compare", trace, *MODEL, "--block-size", "8,48"), "marks")
    assert marks == [{"backend": "the attention back end needs a multiple of 16"}, {}]
    state = root / "tests/recordings/layouts/state.json"
    run = kvsim.json("compare", trace, "--model", state)["runs"][0]
    assert run["pool"]["block_size"] > 16
    assert run["marks"]["block_size"].endswith(f" {run['pool']['block_size']}")


def test_the_csv_has_every_metric_of_every_run(kvsim, chat):
    result = kvsim.json("compare", chat, *MODEL, "--csv", "out.csv")
    with (kvsim.folder / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["block-size"] for row in rows] == ["16", "32", "64", "128", "256"]
    waste = column(result, "ledger", "mean", "waste_fraction")
    assert [float(row["ledger.mean.waste_fraction"]) for row in rows] == waste


def test_too_large_a_grid_is_refused(kvsim, chat):
    many = ",".join(map(str, range(1, 200)))
    assert "shorten" in kvsim.error("compare", chat, *MODEL, "--seed", many, "--block-size", many)


def test_a_run_that_served_nothing_is_not_best(kvsim):
    flags = ("--max-model-len", "50,100000", "--num-gpu-blocks-override", 100)
    verdict = kvsim.json("compare", kvsim.trace((64, 1)), *MODEL, *flags)["verdict"]
    assert (verdict["best"], verdict["text"]) == ([], "No run served any request.")


@pytest.mark.parametrize(("logged", "take"), [(False, "session"), (True, "round-robin")])
def test_no_router_is_recommended_for_sharing_that_the_log_contradicts(kvsim, logged, take):
    """Three sessions grow by 2,000 tokens a turn. The log's server hit only 64 of them."""
    rows = [
        {"timestamp": 5000 * turn + 1000 * who, "session_id": who, "output_length": 8}
        | {"input_length": 2000 * (turn + 1)}
        | ({"cached_tokens": 64 * (turn > 0)} if logged else {})
        for turn in range(8)
        for who in range(3)
    ]
    flags = ("--replicas", 4, "--router", "round-robin,session")
    text = kvsim.json("compare", kvsim.trace(*rows), *MODEL, *flags)["verdict"]["text"]
    assert f"ake router={take}" in text
    assert ("which the log does not show" in text) != logged


def test_the_command_of_a_trace_from_standard_input_reads_it_again(kvsim):
    rows = kvsim.trace((16, 1)).read_text()
    assert "kvsim compare - " in kvsim("compare", "-", *MODEL, "--html", "-", input=rows).stdout


def test_a_sparse_attention_model_is_offered_only_the_blocks_that_its_back_end_takes(kvsim):
    base = (kvsim.trace((17, 1)), "--model", "deepseek-v3.2", "--gpu", "h200", "-tp", 8)
    assert column(kvsim.json("compare", *base), "varied", "block-size") == [64, 128, 256]
    assert kvsim.json("compare", *base, "--block-size", "16,32,64")["verdict"]["best"] == [2]
    ranked = kvsim.json("fit", *base, "--block-size", "16,64", "--require", "steps > 0")
    assert "multiple of 64" in ranked["candidates"][1]["error"]


@pytest.mark.parametrize(
    ("lists", "gpus"),
    [
        (("-tp", "1,2", "--data-parallel-size", "1,2"), [1, 2, 2, 4]),
        (("--prefill-replicas", "0,1", "--replicas", "1,2"), [1, 2, 2, 3]),
    ],
)
def test_runs_on_equally_many_gpus_get_a_recommendation_of_their_own(kvsim, chat, lists, gpus):
    result = kvsim.json("compare", chat, *MODEL, "--gpu", "h100", "--end", "10s", *lists)
    assert column(result, "deployment", "gpus") == gpus
    (verdict,) = result["verdict"]["by_gpus"]
    assert verdict.startswith("Of the runs on 2 GPUs: ")


def test_sglangs_ratio_between_its_pools_can_be_compared_and_fitted(kvsim, chat):
    base = (chat, "--engine", "sglang", "--model", "qwen3.5-27b", "--gpu", "h100", "--end", "10s")
    base += ("--mamba-full-memory-ratio", "0.2,0.9")
    few_states, many_states = column(kvsim.json("compare", *base), "pool", "description")
    assert few_states != many_states
    goal = ("--find", "rate-scale", "--require", "latency.queue_ms.max <= 30s", "--repeats", 1)
    first, second = kvsim.json("fit", *base, *goal, "--clock-error", 0)["candidates"]
    assert first["varied"] == {"mamba-full-memory-ratio": 0.9}
    assert first["value"] > second["value"]
