"""Runs SGLang's own scheduler and radix cache on a simulated clock, with no GPU or weights.

The forward pass is replaced by a step time and made-up tokens; all else is SGLang's code.
"""

import os
import warnings

RELEASE = "1.0.1"  # whose internals scheduler.py knows

# SGLang reads these when it is imported. Nothing here needs the network.
os.environ.setdefault("HF_HUB_OFFLINE", "1")
os.environ["GLOO_SOCKET_IFNAME"] = "lo"  # its process group of one listens on loopback only
warnings.filterwarnings("ignore", module="sglang")  # about kernels that are never called
