"""An output appears whole or not at all, and never replaces an input."""

import os
import resource

import pytest

TINY = ["--layers", 1, "--kv-heads", 1, "--head-dim", 1]


@pytest.fixture
def run(kvsim):
    """The arguments of a run of 2,000 steps."""
    return ["run", kvsim.trace((8, 2000)), *TINY]


def names(kvsim):
    return sorted(path.name for path in kvsim.folder.iterdir())


@pytest.mark.parametrize("name", ["trace.jsonl", "./soft", "hard", "a.toml"])
def test_no_name_of_an_input_is_written(kvsim, run, name):
    (kvsim.folder / "soft").symlink_to("trace.jsonl")
    (kvsim.folder / "hard").hardlink_to(run[1])
    kvsim.write("a.toml", "seed = 1")
    before = (kvsim.folder / name).read_text()
    assert "is an input" in kvsim.error(*run, "--config", "a.toml", "--steps-out", name)
    assert (kvsim.folder / name).read_text() == before


def test_standard_input_is_an_input_too(kvsim, run):
    with run[1].open() as trace:
        assert "is an input" in kvsim.error("run", "-", *TINY, "--steps-out", run[1], stdin=trace)


def test_two_outputs_cannot_share_a_file(kvsim, run):
    assert "two outputs" in kvsim.error(*run, "--steps-out", "a", "--requests-out", "./a")
    assert names(kvsim) == ["trace.jsonl"]


def test_a_failed_run_keeps_the_old_file(kvsim):
    old = kvsim.write("steps.csv", "old")
    kvsim.error("run", kvsim.write("bad.jsonl", "{"), *TINY, "--steps-out", old)
    assert old.read_text() == "old"
    assert names(kvsim) == ["bad.jsonl", "steps.csv"]


def test_a_failed_write_leaves_none_of_the_outputs(kvsim, run):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    flags = ["--requests-out", "small.csv", "--steps-out", "large.csv"]
    assert "large.csv: cannot write" in kvsim.error(*run, *flags, preexec_fn=limit)
    assert names(kvsim) == ["trace.jsonl"]


@pytest.mark.parametrize("name", ["absent/a.csv", "."])
def test_a_place_that_cannot_be_written_is_an_error(kvsim, run, name):
    assert f"{name}: cannot write" in kvsim.error(*run, "--steps-out", name)


def test_a_pipe_is_written_directly(kvsim, run):
    pipe = kvsim.folder / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        kvsim(*run, "--requests-out", pipe)
        assert reader.read().startswith("request,status,")
    assert pipe.is_fifo()


def test_closed_standard_output_is_a_failed_write(kvsim, run):
    reader, writer = os.pipe()
    os.close(reader)
    assert "standard output: cannot write" in kvsim.error(*run, stdout=writer)
    os.close(writer)
