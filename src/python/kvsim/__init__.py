"""A paged KV-cache allocator simulator. docs/python.md is the guide.

>>> result = kvsim.run("traces/chat.jsonl", model="llama-3.1-8b", gpu="h100")
>>> result.summary["ledger"]["peak"]["allocated_bytes"]
"""

from kvsim._core import VERSION, Candidate, EngineView, Error, RequestView, Verdict
from kvsim.commands import calibrate, check, compare, curve, fit, run, size, stats
from kvsim.policy import AdmissionPolicy
from kvsim.results import CheckResult, Result, RunResult, Table
from kvsim.trace import Trace

__version__ = VERSION
__all__ = [
    "AdmissionPolicy",
    "Candidate",
    "CheckResult",
    "EngineView",
    "Error",
    "RequestView",
    "Result",
    "RunResult",
    "Table",
    "Trace",
    "Verdict",
    "calibrate",
    "check",
    "compare",
    "curve",
    "fit",
    "run",
    "size",
    "stats",
]
