"""Runs vLLM's own scheduler and KV-cache manager on a simulated clock, with no GPU or weights.

The forward pass is replaced by a step time and made-up tokens; all else is vLLM's code.
"""

import os

# vLLM reads these when it is imported. Nothing here needs the network.
os.environ.setdefault("HF_HUB_OFFLINE", "1")
os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # the report has standard output

# The releases whose internals kvsim.vllm.releases knows.
RELEASES = ("0.33", "0.36")
