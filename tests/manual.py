"""Reads the commands out of the manual, and runs them."""

import os
import re
import shutil
import subprocess
import sysconfig
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """(language, code) for each fenced block."""
    text = (ROOT / page).read_text()
    return [(language, textwrap.dedent(code)) for language, code in BLOCK.findall(text)]


def prompted(page):
    """The `$` lines of ```console blocks: commands that need more than a checkout and kvsim."""
    consoles = "".join(code for language, code in blocks(page) if language == "console")
    return re.findall(r"^\$ ((?:.*\\\n)*.*)", consoles, re.MULTILINE)


def copy_checkout(folder):
    for part in ("docs", "tests", "traces"):
        shutil.copytree(ROOT / part, folder / part)


def run(script, **environment):
    """With the installed package first on the PATH. A line may end in `# exits with 1`."""
    script = re.sub(r"# exits with (\d)$", r"&& exit 9 || test $? = \1", script, flags=re.MULTILINE)
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = {**os.environ, "PATH": path, **environment}
    command = ["bash", "-o", "pipefail", "-euxc", script]
    subprocess.run(command, env=environment, check=True, timeout=900)
