"""`size --with-vllm`: the installed vLLM plans a model's cache, with no GPU and no weights."""

import importlib.util
import subprocess
import sys

from kvsim import _core


def plan(request: str) -> str:
    """Returns the layout file for a request, both as JSON. src/study/size/with_vllm.h has its keys.

    The work is done in a process of its own, since the stand-ins for a GPU cannot be taken back.
    """
    if importlib.util.find_spec("vllm") is None:
        raise _core.Error("--with-vllm needs vLLM's CUDA build in this Python environment")
    done = subprocess.run(
        [sys.executable, "-m", __name__], input=request, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise _core.Error(f"vLLM could not plan this model: {last_line}")
    return done.stdout
