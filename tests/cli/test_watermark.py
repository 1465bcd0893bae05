"""vLLM's published watermark experiment (pull request 44594): Qwen2.5-7B on a GB200."""

import random
import statistics

import pytest

DEPLOYMENT = [
    *("--model", "qwen2.5-7b", "--gpu", "gb200", "--kv-cache-memory-bytes", "16GiB"),
    *("--no-enable-prefix-caching", "--max-model-len", 8192, "--max-num-seqs", 256),
    *("--max-concurrency", 128),
]


def draw_requests(seed):
    draw = random.Random(seed)
    return [(draw.randint(800, 1200), draw.randint(4000, 6000)) for _ in range(450)]


@pytest.mark.parametrize(
    ("watermark", "measured"), [(0, 1065), (0.02, 400), (0.05, 187), (0.10, 168), (0.15, 168)]
)
def test_preemptions_are_within_30_percent_of_the_measured(kvsim, watermark, measured):
    """The experiment's own draw of lengths is not published, so this takes the mean of five."""
    runs = [
        kvsim.json("run", kvsim.trace(*draw_requests(seed)), *DEPLOYMENT, "--watermark", watermark)
        for seed in range(5)
    ]
    assert all(run["requests"]["finished"] == 450 for run in runs)
    assert statistics.mean(run["preemptions"]["total"] for run in runs) == pytest.approx(
        measured, rel=0.3
    )
