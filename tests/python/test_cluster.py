import json
import os
import shutil
import signal
from pathlib import Path

import manual
import pytest
from ray_cluster import two_nodes

import kvsim

LAYOUT = manual.ROOT / "tests/recordings/layouts/alternating.json"
GRID = {"num_gpu_blocks_override": 4096, "block_size": [16, 64], "repeats": 1}


@pytest.fixture(scope="module")
def address():
    with two_nodes() as cluster:
        yield cluster


def test_compare_equals_the_local_result_without_sharing_a_file(address):
    # Relative to this folder, which is not the nodes' working folder.
    shutil.copy(LAYOUT, "layout.json")
    grid = {**GRID, "model": ["layout.json", "llama-3.1-8b"]}
    grid["admission"] = ["vllm", "mine.py:OneAtATime"]

    remote = kvsim.compare("chat.jsonl", **grid, ray=address)

    assert remote.summary == kvsim.compare("chat.jsonl", **grid).summary


def test_fit_ranks_its_candidates_as_it_does_locally(address):
    goal = {"find": "replicas", "require": "concurrency.peak > 0", "repeats": 1, "end": "10s"}
    goal |= {"model": "llama-3.1-8b", "gpu": ["h100", "h200"]}
    goal["hf_overrides"] = '{"max_position_embeddings": 65536}'

    remote = kvsim.fit("chat.jsonl", **goal, ray=address)

    assert remote.summary == kvsim.fit("chat.jsonl", **goal).summary


def test_the_check_command_equals_the_local_result(address, command):
    example = manual.ROOT / "docs/example"
    line = f"check {example}/scenarios.toml --admission {example}/headroom.py:Headroom --json"

    assert json.loads(command(f"{line} --ray {address}").stdout) == json.loads(command(line).stdout)


def test_the_manuals_command(address, folder):
    manual.copy_checkout(folder)
    (line,) = [line for line in manual.prompted("docs/python.md") if "--ray auto" in line]

    manual.run(f"{line} --csv runs.csv", RAY_ADDRESS=address)

    assert len(Path("runs.csv").read_text().splitlines()) == 3


def test_results_survive_a_killed_worker_and_use_both_nodes(address, folder):
    driver = os.getpid()

    class DiesOnce(kvsim.AdmissionPolicy):
        def __init__(self):
            if os.getpid() == driver:
                return
            import ray

            (folder / f"node-{ray.get_runtime_context().get_node_id()}").touch()
            if not (folder / "killed").exists():
                (folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        def admit(self, request, engine):
            return request.prompt_need <= engine.available

    grid = {**GRID, "model": "llama-3.1-8b", "admission": DiesOnce, "repeats": 23}

    remote = kvsim.compare("chat.jsonl", **grid, ray=address)

    assert (folder / "killed").exists()
    assert len(list(folder.glob("node-*"))) == 2
    assert remote.summary == kvsim.compare("chat.jsonl", **grid).summary


def test_an_exception_in_a_policy_comes_back(address):
    with pytest.raises(ZeroDivisionError, match=r"mine\.py"):
        kvsim.compare("chat.jsonl", model="llama-3.1-8b", admission="mine.py:Broken", ray=address)


def test_a_failed_study_does_not_send_the_rest_of_its_runs(address, folder):
    class Fails(kvsim.AdmissionPolicy):
        def admit(self, request, engine):
            with (folder / "tried").open("a") as tried:
                tried.write("x")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        kvsim.compare("chat.jsonl", model="llama-3.1-8b", admission=Fails, repeats=400, ray=address)

    assert len((folder / "tried").read_text()) <= 2 * 2 + 16
