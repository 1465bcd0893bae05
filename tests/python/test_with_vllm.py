"""`check --with-vllm`. The tests that need the real vLLM run under tools/test-vllm."""

import os
import re
from pathlib import Path

import manual
import pytest

import kvsim

needs_vllm = pytest.mark.skipif(
    "KVSIM_VLLM" not in os.environ, reason="needs the real vLLM: run tools/test-vllm"
)
LAYOUTS = manual.ROOT / "tests/recordings/layouts"

# A team's patch to vLLM's scheduler, and its rewrite for kvsim is mine.py:OneAtATime.
PATCH = """
from vllm.v1.core.sched.scheduler import Scheduler

unpatched = Scheduler.__init__

def patched(self, *args, **options):
    unpatched(self, *args, **options)
    self.max_num_active_reqs = 1

Scheduler.__init__ = patched
"""


@pytest.fixture
def with_vllm(command, folder, monkeypatch):
    """Checks scenarios in vLLM's environment, which is lent the installed kvsim."""
    (folder / "site").mkdir()
    (folder / "site/kvsim").symlink_to(Path(kvsim.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"))
    python = Path(os.environ["KVSIM_VLLM"], "bin/python")
    return lambda status: command("check s.toml --with-vllm", status, python).stdout


def installed_release():
    """That of the environment KVSIM_VLLM, if there is one."""
    found = Path(os.environ.get("KVSIM_VLLM", "")).glob("lib/*/site-packages/vllm-*.dist-info")
    return next((re.search(r"\d+\.\d+", path.name)[0] for path in found), "0.36")


def write_scenarios(*settings):
    defaults = (
        '[defaults]\nmodel = "llama-3.1-8b"\nnum-gpu-blocks-override = 1024\nend = "20s"\n'
        f'block-size = 16\nengine-version = "{installed_release()}"\n'
    )
    common = 'trace = "chat.jsonl"\nrequire = ["steps > 0"]'
    scenarios = (f'[[scenario]]\nname = "s{i}"\n{common}\n{s}\n' for i, s in enumerate(settings))
    Path("s.toml").write_text(defaults + "".join(scenarios))


@needs_vllm
def test_the_released_vllm_does_not_depart(with_vllm):
    layouts = ("sliding", "chunked", "five-to-one", "mixed-pages", "state")
    write_scenarios(
        "async-scheduling = [true, false]\nrate-scale = 4",
        'max-concurrency = 24\nkv-cache-dtype = "fp8"\nwatermark = 0.05',
        "kv-offloading-size = 4\nrate-scale = 4",
        f"model = {[str(LAYOUTS / f'{name}.json') for name in layouts]}\n"
        "num-gpu-blocks-override = 4096\nenable-prefix-caching = [true, false]",
        'model = "qwen3.5-27b"\nmax-num-seqs = 64\nmax-model-len = 32768\nrate-scale = 4',
    )

    assert "15 passed, 0 failed" in with_vllm(status=0)


@needs_vllm
@pytest.mark.skipif(installed_release() == "0.33", reason="speculation is driven on 0.36")
def test_a_speculating_vllm_does_not_depart(with_vllm):
    write_scenarios(
        'speculative-method = ["ngram", "eagle3"]\nnum-speculative-tokens = 3\n'
        "acceptance-length = 2.5\nasync-scheduling = [true, false]"
    )

    assert "4 passed, 0 failed" in with_vllm(status=0)


@needs_vllm
@pytest.mark.skipif(installed_release() == "0.33", reason="output windows came with 0.36")
def test_a_vllm_with_an_output_window_does_not_depart(with_vllm):
    write_scenarios(f'model = "{LAYOUTS / "output-window.json"}"\nenable-prefix-caching = false')

    assert "1 passed, 0 failed" in with_vllm(status=0)


@needs_vllm
def test_a_patched_vllm_departs_from_the_default_and_not_from_its_rewrite(with_vllm, folder):
    (folder / "site/sitecustomize.py").write_text(PATCH)
    write_scenarios('end = "5s"', 'end = "5s"\nadmission = "mine.py:OneAtATime"')

    report = " ".join(with_vllm(status=1).split())

    assert "FAIL s0" in report
    assert re.search(r"at step \d+, .* running is 1 in vLLM and \d+ in kvsim", report)
    assert "ok s1" in report


@needs_vllm
def test_the_manuals_command(with_vllm, folder, capfd):
    manual.copy_checkout(folder)
    (line,) = [line for line in manual.prompted("docs/python.md") if "--with-vllm" in line]

    words = line.replace("--with-vllm", f"--with-vllm --engine-version {installed_release()}")
    manual.run(f'"$KVSIM_VLLM/bin/python" -m {words}')

    assert "vLLM departs from kvsim at step" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("installed", "message"),
    [
        ("0.34.1", r"knows the internals of vLLM 0\.33 and 0\.36, but 0\.34\.1"),
        ("0.33.0", r'follows vLLM 0\.36.*set engine-version = "0\.33"'),
        (None, "needs vLLM"),
    ],
)
def test_an_unknown_or_missing_vllm_is_a_clear_error(installed, message, folder, monkeypatch):
    if installed:
        (folder / "vllm-0.dist-info").mkdir()
        (folder / "vllm-0.dist-info/METADATA").write_text(f"Name: vllm\nVersion: {installed}\n")
        monkeypatch.syspath_prepend(folder)
    write_scenarios('engine-version = "0.36"')

    with pytest.raises(kvsim.Error, match=message):
        kvsim.check("s.toml", with_vllm=True)
