"""tools/fit-step-time, on made-up measurements."""

import importlib
from contextlib import closing

import numpy as np
import pytest


@pytest.fixture
def tool(root, monkeypatch):
    """Gives a module of the tool by name."""
    monkeypatch.syspath_prepend(root / "tools")
    return lambda name: importlib.import_module(f"step_time.{name}")


@pytest.fixture
def points(kvsim, tool):
    trace = kvsim.trace(*((200 + i * 397 % 2000, 20 + i * 61 % 100) for i in range(64)))
    flags = "--model {} --gpu h100 --tensor-parallel-size 2 --max-concurrency {}"
    return [
        tool("points").Point(
            "", "lab", "", trace, tool("points").settings_of(flags.format(model, clients)), {}
        )
        for model in ("llama-3.1-8b", "qwen3-30b-a3b")
        for clients in (1, 8, 32)
    ]


@pytest.fixture
def probe(kvsim, tool, points):
    with closing(tool("client").Probe(kvsim.binary.with_name("step_time_probe"), points)) as probe:
        yield probe


def test_the_fit_finds_the_constants_of_replays_that_it_never_ran(tool, points, probe):
    believed = tool("fit").constants_at(np.zeros(len(tool("priors").PRIORS)))
    true = {**believed, "hopper": {"layer_us": 1.3, "dense_compute_share": 0.8}}
    everything = range(len(points))
    real = probe.replay(everything, true)
    for point, figures in zip(points, real, strict=True):
        point.measured.update(zip(tool("points").METRICS, figures, strict=True))

    assert probe.replay(everything, believed) != pytest.approx(real, rel=0.1)
    assert probe.estimate(true) == pytest.approx(real, rel=0.02)
    fitted = tool("fit").fit(probe, points, np.full(len(points), True))
    assert probe.replay(everything, fitted) == pytest.approx(real, rel=0.04)


def test_data_parallel_ranks_divide_a_rows_gpus(tool):
    row = {"feature": "dp-attention", "extra": "dp=4", "tp": "8", "ep": "8"}
    assert tool("points").feature_settings(row) == {
        "tensor-parallel-size": "2",
        "data-parallel-size": "4",
        "enable-expert-parallel": "true",
    }


def test_a_range_leaves_out_a_twentieth_at_each_end(tool):
    assert tool("scores").range_of(np.linspace(0.5, 1.5, 101)) == [0.55, 1.45]
