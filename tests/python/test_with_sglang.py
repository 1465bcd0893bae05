"""`check --with-sglang`. KVSIM_SGLANG names a virtual environment that holds the real SGLang."""

import os
from pathlib import Path

import pytest

import kvsim

needs_sglang = pytest.mark.skipif(
    "KVSIM_SGLANG" not in os.environ, reason="needs the real SGLang: run tools/setup sglang"
)
DEFAULTS = """
[defaults]
engine = "sglang"
max-total-tokens = 16384
max-model-len = 8192
max-num-seqs = 64
end = "8s"
"""


def write_scenarios(*settings):
    common = 'trace = "chat.jsonl"\nrequire = ["steps > 0"]'
    scenarios = (f'[[scenario]]\nname = "s{i}"\n{common}\n{s}\n' for i, s in enumerate(settings))
    Path("s.toml").write_text(DEFAULTS + "".join(scenarios))


@needs_sglang
def test_sglang_departs_only_from_a_policy_that_it_lacks(command, folder, monkeypatch):
    (folder / "site").mkdir()
    (folder / "site/kvsim").symlink_to(Path(kvsim.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"))
    write_scenarios(
        'model = "llama-3.1-8b"\nadmission = "mine.py:OneAtATime"',
        'model = "llama-3.1-8b"\nhicache-ratio = 3\nenable-hierarchical-cache = true\n'
        'kv-offloading-bandwidth = "1000TB"',
        'model = "gpt-oss-20b"\nmax-num-batched-tokens = 2048',
        'model = "qwen3-next-80b-a3b"\nmax-mamba-cache-size = 60',
    )
    python = Path(os.environ["KVSIM_SGLANG"], "bin/python")
    report = command("check s.toml --with-sglang", 1, python).stdout
    assert report.count("SGLang departs from kvsim") == 1, report


def test_it_needs_sglang_in_the_same_environment(command):
    write_scenarios('model = "llama-3.1-8b"')
    assert "needs SGLang in the same environment" in command("check s.toml --with-sglang", 2).stderr
