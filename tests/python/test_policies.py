import json
import traceback
from pathlib import Path
from typing import ClassVar

import pytest

import kvsim
from kvsim import Verdict, testing

ENGINE = testing.small_engine(10)
# Each starts with 4 blocks and grows to 9, so with vLLM's rule the second is preempted.
PAIR = kvsim.Trace.from_arrays([64, 64], [80, 80], [0, 0])


class WhenItFits(kvsim.AdmissionPolicy):
    def admit(self, request, engine):
        if request.prompt_need <= engine.available:
            return Verdict.admit()
        return Verdict.defer_until_available(request.prompt_need)


def test_vllms_rule_in_python_gives_vllms_result():
    deployment = {"model": "llama-3.1-8b", "num_gpu_blocks_override": 256}

    rows = kvsim.compare("chat.jsonl", **deployment, admission=["vllm", WhenItFits]).summary["runs"]

    assert rows[1]["varied"] == {"admission": "WhenItFits"}
    assert rows[0]["preemptions"]["total"] > 0
    for part in ("preemptions", "ledger", "latency"):
        assert rows[0][part] == rows[1][part]


def test_a_policy_is_told_of_each_event_and_sees_no_true_length():
    events = []

    class Watching(WhenItFits):
        def on_arrival(self, request, engine):
            events.append(("arrives", request.id, request.true_output))
            return 70

        def on_preempt(self, request, engine):
            events.append(("preempted", request.id))

        def on_finish(self, request, engine):
            events.append(("ends", request.id, request.generated))

    kvsim.run(PAIR, admission=Watching, **ENGINE)

    assert events == [
        *(("arrives", 0, None), ("arrives", 1, None)),
        *(("preempted", 1), ("ends", 0, 70), ("ends", 1, 70)),
    ]


def test_an_oracle_sees_true_lengths_and_brings_its_defaults():
    class Oracle(kvsim.AdmissionPolicy):
        oracle = True
        defaults: ClassVar = {"enable_prefix_caching": False}

        def admit(self, request, engine):
            everyone = [request, *engine.running_requests()]
            return sum(engine.blocks_for(r.prompt + r.true_output) for r in everyone) <= 10

    run = kvsim.run(PAIR, admission=Oracle, **ENGINE)

    testing.assert_meets(run, "preemptions.total == 0", "concurrency.peak == 1")
    assert run.summary["settings"]["enable-prefix-caching"] is False


def test_an_engine_that_is_kept_cannot_be_read_later():
    kept = []

    class Keeps(WhenItFits):
        def on_finish(self, request, engine):
            kept.append((request, engine))

    kvsim.run(PAIR, admission=Keeps, **ENGINE)

    request, engine = kept[0]
    assert request.prompt == 64
    with pytest.raises(kvsim.Error, match="only during the call"):
        _ = engine.available


@pytest.mark.parametrize("call", [kvsim.run, kvsim.compare])
def test_an_exception_comes_back_with_its_traceback(call):
    with pytest.raises(ZeroDivisionError) as caught:
        call(PAIR, admission="mine.py:Broken", **ENGINE)

    assert traceback.extract_tb(caught.tb)[-1].line == "return 1 / 0"


@pytest.mark.parametrize(
    ("method", "answer"),
    [("admit", None), ("admit", Verdict.defer), ("begin_pass", None), ("on_arrival", True)],
)
def test_an_answer_of_the_wrong_kind_is_an_error(method, answer):
    wrong = type("Wrong", (WhenItFits,), {method: lambda *_: answer})

    with pytest.raises(TypeError, match=rf"{method}\(\) must return .*, but returned"):
        kvsim.run(PAIR, admission=wrong, **ENGINE)


def test_a_policy_can_close_the_pass():
    class Batches(WhenItFits):
        def begin_pass(self, engine):
            return engine.running == 0

    trace = kvsim.Trace.from_arrays([16, 16], [5, 5], [0, 0.015])

    requests = kvsim.run(trace, admission=Batches, **ENGINE).requests

    assert requests["first_scheduled_ns"].tolist() == [0, 50_000_000]


@pytest.mark.parametrize(
    ("admission", "message"),
    [
        ("absent.py:X", "no such file"),
        ("mine.py:Absent", "no class named Absent"),
        (dict, "subclass of kvsim.AdmissionPolicy"),
        (WhenItFits(), "not an instance"),
    ],
)
def test_a_policy_that_is_not_there(admission, message):
    with pytest.raises(kvsim.Error, match=message):
        kvsim.run(PAIR, admission=admission, **ENGINE)


def test_steps_come_from_the_policy_that_ran(folder):
    run = kvsim.run(PAIR, admission="mine.py:OneAtATime", **ENGINE)
    (folder / "mine.py").unlink()

    assert run.steps["running"].max() == 1


def test_steps_are_refused_if_the_policy_does_not_repeat_itself():
    class Fickle(WhenItFits):
        most = 1

        def admit(self, request, engine):
            return engine.running < self.most and super().admit(request, engine)

    run = kvsim.run(PAIR, admission=Fickle, **ENGINE)
    Fickle.most = 2

    with pytest.raises(kvsim.Error, match="must be deterministic"):
        _ = run.steps


def test_the_command_takes_a_policy_file(command):
    line = "run chat.jsonl --model llama-3.1-8b --json --admission mine.py:"

    assert json.loads(command(line + "OneAtATime").stdout)["concurrency"]["peak"] == 1
    error = command(line + "Broken", status=2).stderr
    assert 'mine.py", line 10, in admit' in error
    assert "ZeroDivisionError" in error
    assert command(line + "Absent", status=2).stderr == "mine.py has no class named Absent\n"


def test_a_scenario_finds_its_policy_beside_it(command, folder, monkeypatch):
    Path("s.toml").write_text("""
        [[scenario]]
        name = "alone"
        trace = "chat.jsonl"
        model = "llama-3.1-8b"
        admission = "mine.py:OneAtATime"
        require = ["concurrency.peak == 1"]""")
    monkeypatch.chdir(folder.parent)

    assert "1 passed" in command(f"check {folder.name}/s.toml").stdout


@pytest.mark.parametrize("rule", testing.POLICY_RULES)
def test_the_suite_passes_a_sound_policy(rule):
    testing.assert_keeps(rule, WhenItFits)


def test_failures_explain_themselves():
    class Overtakes(kvsim.AdmissionPolicy):
        def admit(self, request, engine):
            return request.prompt_need <= engine.available or Verdict.skip()

    with pytest.raises(AssertionError, match=r"Overtakes breaks .* a long prompt among short"):
        testing.assert_keeps("starves_nobody", Overtakes)
    with pytest.raises(AssertionError, match=r"(?s)== 0, got 1.*first preemption: request 1"):
        testing.assert_meets(kvsim.run(PAIR, **ENGINE), "preemptions.total == 0")
