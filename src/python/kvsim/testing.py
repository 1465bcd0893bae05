"""For pytest: conditions on a run's metrics, and the suite that every policy must pass."""

from typing import Any

from kvsim import _core
from kvsim.policy import AdmissionPolicy
from kvsim.results import RunResult
from kvsim.session import Session

POLICY_RULES: list[str] = _core.policy_rules()


def small_engine(blocks: int) -> dict[str, Any]:
    """Settings: full attention, `blocks` usable blocks of 16 tokens, and steps of 10 ms."""
    return {name.replace("-", "_"): text for name, text in _core.small_engine(blocks)}


def assert_meets(run: RunResult, *conditions: str) -> None:
    """Conditions are such as "preemptions.total == 0". A null metric meets none."""
    __tracebackhide__ = True
    if not conditions:
        raise _core.Error("assert_meets needs at least one condition")
    misses = [_core.find_miss(run._answer.summary, condition) for condition in conditions]
    if any(misses):
        raise AssertionError("\n".join(filter(None, misses)))


def assert_keeps(rule: str, admission: type[AdmissionPolicy] | str, **settings: Any) -> None:
    """Puts a policy through small workloads that test one of POLICY_RULES."""
    __tracebackhide__ = True
    session = Session()
    texts = session.texts({"admission": admission, **settings})
    if breach := _core.find_breach(rule, texts, session.policies()):
        raise AssertionError(f"{session.text(admission)} breaks the rule '{rule}' {breach}")
