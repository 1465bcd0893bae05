"""Runs every ```sh and ```python block of the manual, a page at a time and in order."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("traces/*.md")]
BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


@pytest.fixture
def scratch_checkout(tmp_path, monkeypatch):
    """The working folder, with the installed package's `kvsim` and `pytest` on the PATH."""
    for folder in ("docs", "tests", "traces"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
class TestPage:
    def test_its_commands_work(self, page, scratch_checkout):
        names = {"__name__": "__main__"}
        for language, code in BLOCK.findall(page.read_text()):
            if language == "sh":
                subprocess.run(["bash", "-euxc", code], check=True, timeout=120)
            elif language == "python":
                exec(compile(code, page.name, "exec"), names)

    def test_its_links_lead_somewhere(self, page):
        targets = LINK.findall(page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == []
