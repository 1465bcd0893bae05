"""Reads a request on standard input, and writes the layout on standard output."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

# They can name a cache format, or change the size of an image.
FILES_BESIDE_CONFIG = ("hf_quant_config.json", "preprocessor_config.json", "processor_config.json")


def without_remote_code(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key != "auto_map"}


def copy_checkpoint(config: Path, folder: Path) -> None:
    """Copies what describes the model, and nothing that could run."""
    keys = json.loads(config.read_text(), object_hook=without_remote_code)
    (folder / "config.json").write_text(json.dumps(keys))
    for name in FILES_BESIDE_CONFIG:
        if config.name == "config.json" and config.with_name(name).is_file():
            shutil.copy(config.with_name(name), folder)


def plan_layout(request: dict[str, Any]) -> dict[str, Any]:
    # vLLM then keeps Triton without a driver, and does not look for kernels or peers.
    os.environ.update(
        CUDA_VISIBLE_DEVICES="", VLLM_HAS_FLASHINFER_CUBIN="1", VLLM_HOST_IP="127.0.0.1"
    )
    os.environ.update(request["environment"])
    from kvsim.vllm.planner import layout, stages, stand_ins

    stand_ins.pretend_gpu(stand_ins.Gpu(**request["gpu"]))
    stand_ins.replace_gpu_work()
    with tempfile.TemporaryDirectory() as folder:
        copy_checkpoint(Path(request["config"]), Path(folder))
        return layout.layout_of(stages.make_plan(["--model", folder, *request["flags"]]))


def main() -> None:
    try:
        with redirect_stdout(sys.stderr):
            layout = plan_layout(json.load(sys.stdin))
    except Exception as error:  # vLLM refuses a model with any kind
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split())[:500])
    json.dump(layout, sys.stdout)


if __name__ == "__main__":
    main()
