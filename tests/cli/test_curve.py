"""kvsim curve."""

import pytest


@pytest.fixture
def cycle(kvsim):
    """Three prompts of one block, four times over. LRU needs room for all three to hit any."""
    return kvsim.trace(*[(512, 1, i, [i % 3]) for i in range(12)])


def hits(result, eviction):
    return [point["hit_tokens"] for point in result["points"] if point["eviction"] == eviction]


def test_lru_belady_and_the_unlimited_cache(kvsim, cycle):
    result = kvsim.json("curve", cycle, "--capacity-blocks", "2,3")
    assert result["ideal_hit_tokens"] == 9 * 512
    assert hits(result, "lru") == [0, 9 * 512]
    assert hits(result, "belady") == [6 * 512, 9 * 512]
    assert result["points"][1]["hit_rate"] == 0.75
    assert [size["capacity_blocks"] for size in result["curves"][0]["lru_reaches"]] == [3, 3, 3]


def test_capacities_in_bytes_are_the_same_at_each_block_size(kvsim, cycle):
    flags = ("--capacity", "192MiB", "--block-size", "16,512", "--eviction", "lru")
    points = kvsim.json("curve", cycle, "--model", "llama-3.1-8b", *flags)["points"]
    assert [(p["capacity_blocks"], p["hit_rate"]) for p in points] == [(96, 0.75), (3, 0.75)]
    assert "needs a --model" in kvsim.error("curve", cycle, *flags)


def test_the_default_sizes_span_the_curve(kvsim, root):
    result = kvsim.json("curve", root / "traces/agent.jsonl")
    lru = hits(result, "lru")
    assert lru == sorted(lru)
    assert lru[0] < 0.5 * lru[-1]
    assert lru[-1] == result["ideal_hit_tokens"]


def test_each_reported_size_is_the_least_that_reaches_its_share(kvsim, root):
    base = ("curve", root / "traces/agent.jsonl", "--eviction", "lru")
    for reach in kvsim.json(*base)["curves"][0]["lru_reaches"]:
        size = reach["capacity_blocks"]
        result = kvsim.json(*base, "--capacity-blocks", f"{size - 1},{size}")
        below, at = hits(result, "lru")
        assert below < reach["share"] * result["ideal_hit_tokens"] <= at


@pytest.mark.parametrize("name", ["chat", "rag", "mixed"])
def test_no_policy_beats_belady(kvsim, root, name):
    policies = ["lru", "fifo", "lfu", "slru"]
    flags = ("--eviction", ",".join([*policies, "belady"]), "--block-size", "48,128")
    result = kvsim.json("curve", root / f"traces/{name}.jsonl", *flags)
    for policy in policies:
        gains = [b - a for a, b in zip(hits(result, policy), hits(result, "belady"), strict=True)]
        assert min(gains) >= 0
        assert max(gains) > 0


def test_without_hashes_hits_are_unknown(kvsim):
    result = kvsim.json(
        "curve", kvsim.trace((64, 1)), "--capacity-blocks", 4, "--html", "page.html"
    )
    assert (result["ideal_hit_tokens"], result["points"][0]["hit_rate"]) == (None, None)


def test_the_mooncake_hour(kvsim, shared):
    trace = shared / "traces/mooncake/conversation_trace.jsonl"
    result = kvsim.json("curve", trace, "--eviction", "lru", "--capacity-blocks", "1k,10k,100k")
    assert hits(result, "lru") == [6_650_880, 31_746_560, 53_722_112]


def test_coarse_timestamps_matter_to_a_run_and_not_to_a_curve(kvsim):
    trace = kvsim.trace(*[(512, 1, i * 2 // 9 * 3000, [i % 3]) for i in range(200)])
    assert "ticks of 3 s" in str(kvsim.json("run", trace, "--model", "llama-3.1-8b")["assumptions"])
    assert kvsim.json("curve", trace, "--capacity-blocks", 2)["warnings"] == []


def test_the_report_names_the_model_and_whose_bytes_it_counts(kvsim, root):
    base = ("curve", root / "traces/chat.jsonl", "--model", "llama-3.1-8b", "-tp", 2)
    header = "llama-3.1-8b on 2 GPUs; bytes are those of each GPU"
    assert header in kvsim(*base).stdout
    assert header in kvsim(*base, "--html", "-").stdout


def test_blocks_that_the_engine_would_widen_are_warned_of(kvsim):
    trace = kvsim.trace((1024, 1, 0, [1, 2]))
    curve = ["curve", trace, "--model", "deepseek-r1", "-tp", 8, "-dcp", 8, "--block-size"]
    assert "multiples of 512 tokens" in kvsim(*curve, 64).stderr
    assert "multiples of" not in kvsim(*curve, 512).stderr
