"""Each package does the main job from outside the checkout. Needs what tools/build leaves."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import manual
import pytest
from manual import ROOT

BUILD = ROOT / "build"


def shell(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


def assert_does_the_main_job(kvsim):
    shell(kvsim, "trace", "generate", "chat", "--requests", "50", "-o", "chat.jsonl")
    deployment = ("--model", "llama-3.1-8b", "--gpu", "h100")
    summary = json.loads(shell(kvsim, "run", "chat.jsonl", *deployment, "--html=r.html", "--json"))

    assert summary["requests"]["finished"] == 50
    assert summary["pool"]["block_bytes"] == 64 * 131_072
    assert "Dygraph" in Path("r.html").read_text()


def test_the_guides_example_builds_and_passes_against_the_installed_package(tmp_path):
    shell("cmake", "--install", BUILD, "--prefix", ".local")
    assert_does_the_main_job(".local/bin/kvsim")

    manual.copy_checkout(tmp_path)
    manual.run("\n".join(manual.prompted("docs/own-policy.md")), HOME=str(tmp_path))

    assert "HeadroomTest" in Path("build-example/Testing/Temporary/LastTest.log").read_text()


def test_a_missing_library_is_named_with_the_command_that_installs_it():
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("absl", "simdjson")]

    done = subprocess.run(["cmake", "-S", ROOT, "-B", ".", *hidden], capture_output=True, text=True)

    assert done.returncode != 0
    assert "apt-get install libabsl-dev libsimdjson-dev\n" in done.stderr


def test_the_deb(tmp_path):
    shell("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (deb,) = tmp_path.glob("kvsim_*.deb")
    shell("dpkg-deb", "--extract", deb, "root")

    assert "libc6" in shell("dpkg-deb", "--field", deb, "Depends")
    assert_does_the_main_job("root/usr/bin/kvsim")


def test_the_repaired_wheel_needs_no_system_libraries(tmp_path):
    shell("auditwheel", "repair", *BUILD.glob("wheel/*.whl"))
    (wheel,) = tmp_path.glob("wheelhouse/*manylinux*.whl")
    shell(sys.executable, "-m", "venv", "--without-pip", "venv")
    shell("pip", "--python", "venv/bin/python", "install", "--no-deps", "--no-index", wheel)

    (module,) = tmp_path.glob("venv/lib/*/site-packages/kvsim/_core.*.so")
    found = [line.split()[2] for line in shell("ldd", module).splitlines() if "=>" in line]
    outside = {Path(path).name.split(".")[0] for path in found if "kvsim.libs" not in path}
    assert outside <= {"libc", "libm", "libgcc_s", "libstdc++", "libz"}
    assert module.with_name("_core.pyi").exists()
    assert_does_the_main_job("venv/bin/kvsim")
