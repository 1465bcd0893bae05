"""kvsim check."""

import json
import shlex
import xml.etree.ElementTree as ET

import pytest

DEFAULTS = """[defaults]
model = "llama-3.1-8b"
engine-version = "0.33"
step-time = "fixed:10,10"
trace = "trace.jsonl"
num-gpu-blocks-override = 11
"""
NO_PREEMPTION = 'require = ["preemptions.total == 0"]'


@pytest.fixture
def gate(kvsim):
    """Writes ci/gate.toml, whose scenario is at line 7. In its pool request 3 is preempted."""
    rows = [(16, 1, 0), (16, 1, 500), (64, 80, 1000), (64, 80, 1000), (16, 1, 9000)]
    kvsim.trace(*rows, name="ci/trace.jsonl")

    def write(*lines, name="gate"):
        head = f"{DEFAULTS}[[scenario]]\nname = {json.dumps(name)}\n"
        kvsim.write("ci/gate.toml", head + "\n".join(lines) + "\n")
        return "ci/gate.toml"

    return write


def statuses(result):
    return {scenario["name"]: scenario["status"] for scenario in result["scenarios"]}


def test_the_starter_suite_passes(kvsim, root):
    result = kvsim.json("check", root / "tests/scenarios/starter.toml")
    assert result["passed"]
    assert result["warnings"] == []


@pytest.mark.parametrize(
    ("flags", "caught_by"),
    [
        (("--admission", "static-batch"), "bursts"),
        (("--admission", "trtllm-no-evict"), "long outputs"),
        (("--no-enable-prefix-caching",), "a shared system prompt"),
        (("--max-model-len", 20000), "a huge request"),
        (("--disable-hybrid-kv-cache-manager",), "sliding windows"),
        (("--router", "round-robin"), "a fleet"),
    ],
)
def test_each_starter_scenario_catches_a_change_for_the_worse(kvsim, root, flags, caught_by):
    result = kvsim.json("check", root / "tests/scenarios/starter.toml", *flags, status=1)
    caught = {status for name, status in statuses(result).items() if name.startswith(caught_by)}
    assert caught == {"failed"}


def test_a_runs_warning_is_passed_on_once(kvsim, gate):
    file = gate(NO_PREEMPTION, "replicas = [2, 3]", 'router = "session"')
    (line,) = [line for line in kvsim("check", file).stderr.splitlines() if "no sessions" in line]
    assert line.startswith('warning: ci/gate.toml:7: "gate [replicas=2]": ')


def test_a_failure_shows_expected_actual_and_the_first_preemption(kvsim, gate):
    text = kvsim("check", gate(NO_PREEMPTION), status=1).stdout
    assert "expected preemptions.total == 0, got 1" in text
    assert "request 3 was preempted to make room for request 2" in text
    assert "request 3: sent at 1.00 s, 64 prompt and 80 output tokens" in text
    assert "allocated 20.0 MiB" in text


def test_a_peak_over_its_limit_shows_the_first_step_past_it(kvsim, gate):
    file = gate('require = "ledger.peak.allocated_bytes <= 4MiB"')
    event = kvsim.json("check", file, status=1)["scenarios"][0]["checks"][0]["event"]
    assert (event["time_ns"], event["ledger"]["allocated_bytes"]) == (10**9, 8 * 2**21)
    assert [request["id"] for request in event["requests"]] == [2, 3]


def test_a_fleet_over_its_limit_shows_the_ledger_of_all_replicas(kvsim, gate):
    """Requests 2 and 3 have a replica each, and grow to nine blocks of 2 MiB."""
    file = gate('require = "ledger.peak.allocated_bytes <= 20MiB"', "replicas = 2")
    event = kvsim.json("check", file, status=1)["scenarios"][0]["checks"][0]["event"]
    assert (event["replica"], event["ledger"]["allocated_bytes"]) == (None, 18 * 2**21)
    assert [request["id"] for request in event["requests"]] == [2, 3]


def test_every_combination_must_pass(kvsim, gate):
    file = gate(NO_PREEMPTION, "replicas = [1, 2]", 'eviction = ["lru", "fifo"]')
    assert statuses(kvsim.json("check", file, status=1)) == {
        "gate [eviction=lru replicas=1]": "failed",
        "gate [eviction=lru replicas=2]": "passed",
        "gate [eviction=fifo replicas=1]": "failed",
        "gate [eviction=fifo replicas=2]": "passed",
    }
    kvsim("check", file, "--replicas", 2, "--kv-offloading-size", 1)


@pytest.mark.parametrize(
    ("setting", "way"),
    [
        ("max-model-len = 32", "rejected"),
        ("max-model-len = 70", "truncated"),
        ('request-timeout = "100ms"', "timed_out"),
    ],
)
def test_turning_work_away_fails_unless_allowed(kvsim, gate, setting, way):
    text = kvsim("check", gate(NO_PREEMPTION, setting), status=1).stdout
    assert f"expected requests.{way} == 0" in text
    assert f"Request 2 was the first {way}" in text
    kvsim("check", gate(NO_PREEMPTION, setting, f'allow = ["{way}"]'))
    kvsim("check", gate(setting, f'require = ["requests.{way} <= 2"]'))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", ':7: scenario "gate" has no condition'),
        ("require = []", "has no condition"),
        ('require = ["preemption.total == 0"]', "did you mean preemptions.total"),
        ('require = ["latency.ttft_ms <= 1"]', "unknown metric"),
        ('require = ["prefix.hit_rate >= 0"]', "prefix.hit_rate is null"),
        ('require = ["preemptions.first.step > 9"]\nreplicas = 2', "first.step is null"),
        ('require = ["steps"]', ':9: "steps" is not a condition'),
        ('requires = ["steps > 0"]', ':9: unknown key "requires"; did you mean require'),
        ('baseline = { steps = "+5%" }', "has no baseline for steps"),
        ("baseline = { steps = 5 }", ":9: a tolerance"),
        (f"{NO_PREEMPTION}\nblock-size = []", ":10: --block-size needs a value"),
        (f"{NO_PREEMPTION}\nrepeats = -1", ":10: repeats must be"),
        (f'{NO_PREEMPTION}\nallow = ["all"]', ":10: allow takes"),
        (f"{NO_PREEMPTION}\nmax-model-len = 4096", "enlarge the pool"),
        (f'{NO_PREEMPTION}\ntrace = "gone.jsonl"', "ci/gone.jsonl"),
        (f'{NO_PREEMPTION}\n[[scenario]]\nname = "gate"\n{NO_PREEMPTION}', "a second scenario"),
        (f"{NO_PREEMPTION}\n[[scenarios]]", "neither [defaults] nor [[scenario]]"),
    ],
)
def test_a_gate_cannot_pass_by_accident(kvsim, gate, line, message):
    error = kvsim("check", gate(line), status=2).stderr
    assert error.startswith("ci/gate.toml:")
    assert message in error


def test_a_file_with_no_scenario_is_an_error(kvsim):
    assert "no [[scenario]]" in kvsim.error("check", kvsim.write("empty.toml", DEFAULTS))


def test_a_baseline_limits_drift_in_one_direction(kvsim, gate):
    file = gate('baseline = { "tokens.computed" = "+5%", latency.e2e_ms.max = "+50%" }')
    kvsim("check", file, "--update-baseline", "--replicas", 2)
    text = kvsim("check", file, status=1).stdout
    assert "expected tokens.computed <= 350.7 (baseline 334, +5%)" in text
    kvsim("check", file, "--update-baseline")
    kvsim("check", file, "--replicas", 2)


def test_a_flag_that_picks_from_a_list_finds_its_baseline(kvsim, gate):
    file = gate('baseline = { steps = "0" }', "replicas = [1, 2]")
    kvsim("check", file, "--update-baseline")
    assert statuses(kvsim.json("check", file, "--replicas", 2)) == {"gate [replicas=2]": "passed"}


def test_version_1_of_the_baseline_file(kvsim, gate):
    stored = """{
  "format": "kvsim-baseline",
  "version": 1,
  "scenarios": {
    "gate": {
      "preemptions.total": 1
    }
  }
}
"""
    file = gate('baseline = { "preemptions.total" = "0" }')
    path = kvsim.write("ci/gate.baseline.json", stored)
    kvsim("check", file)
    path.write_text(stored.replace('"version": 1', '"version": 2'))
    assert "upgrade" in kvsim.error("check", file)
    path.write_text("<<<<<<< HEAD\n" + stored)
    assert "damaged" in kvsim.error("check", file)
    kvsim("check", file, "--update-baseline")
    assert path.read_text() == stored
    kvsim("check", gate('baseline = { "no.such" = "0" }'), "--update-baseline", status=2)
    assert path.read_text() == stored


def test_conditions_hold_in_every_repeat_and_baselines_compare_means(kvsim, gate):
    """Requests 2 and 3 arrive together, unless jitter makes one wait out two planned steps."""
    together = 'require = ["latency.queue_ms.max == 0"]'
    kvsim("check", gate(together))
    assert "in jittered repeat 1" in kvsim("check", gate(together, "repeats = 3"), status=1).stdout

    file = gate('baseline = { "latency.queue_ms.max" = "+1%" }', "repeats = 3")
    updated = kvsim.json("check", file, "--update-baseline")
    assert "tighter than the spread" in updated["warnings"][0]
    assert updated["scenarios"][0]["checks"][-1]["baseline"] == pytest.approx(15, abs=0.75)
    kvsim("check", file)


def test_junit_keeps_names_as_text(kvsim, gate):
    name = '<a b="c">&\x01'
    more = '[[scenario]]\nname = "bad"\nrequire = "nothing > 0"'
    file = gate(NO_PREEMPTION, "replicas = [1, 2]", more, name=name)
    kvsim("check", file, "--junit", "out.xml", status=2)
    suite = ET.parse(kvsim.folder / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert suite[0].get("name") == '<a b="c">&? [replicas=1]'
    assert "request 3 was preempted" in suite[0].find("failure").text
    assert [[child.tag for child in case] for case in suite] == [["failure"], [], ["error"]]


@pytest.mark.parametrize("victim", ["ci/trace.jsonl", "ci/gate.baseline.json"])
def test_no_output_replaces_an_input(kvsim, gate, victim):
    file = gate('baseline = { steps = "+5%" }')
    kvsim("check", file, "--update-baseline")
    assert "is an input" in kvsim.error("check", file, "--junit", victim)
    assert "is an input" in kvsim.error(
        "check", gate(NO_PREEMPTION, name="trace"), "--shrink", "ci"
    )


@pytest.mark.parametrize("settings", ["", 'start = "5s"\nrate-scale = 2', "request-rate = 20"])
def test_shrinking_leaves_no_request_that_can_be_removed(kvsim, gate, root, settings):
    trace = f'trace = "{root}/traces/chat.jsonl"'
    file = gate(NO_PREEMPTION, trace, "num-gpu-blocks-override = 1024", settings, name="it's/../x")
    result = kvsim.json("check", file, "--shrink", "small", status=1)
    shrunk = result["scenarios"][0]["checks"][0]["shrunk"]
    assert shrunk["path"] == "small/it's_.._x.jsonl"
    replay = shlex.split(shrunk["command"])[1:]
    assert kvsim.json(*replay)["preemptions"]["total"] > 0

    path = kvsim.folder / shrunk["path"]
    rows = path.read_text().splitlines(keepends=True)
    assert 2 <= len(rows) == shrunk["requests"] < 40
    for i in range(len(rows)):
        path.write_text("".join(rows[:i] + rows[i + 1 :]))
        assert kvsim.json(*replay)["preemptions"]["total"] == 0


def test_a_failure_that_only_the_newer_release_causes_says_so(kvsim):
    """17 tokens take two blocks of 16 under vLLM 0.33, and one of 64 since."""
    kvsim.trace((17, 1))
    head = '[[scenario]]\nname = "old"\nmodel = "llama-3.1-8b"\ntrace = "trace.jsonl"\n'
    for limit, hinted in [("4MiB", True), ("3MiB", False)]:
        kvsim.write("old.toml", f'{head}require = "ledger.peak.allocated_bytes <= {limit}"\n')
        report = " ".join(kvsim("check", "old.toml", status=1).stdout.split())
        assert ('It passes with engine-version = "0.33"' in report) == hinted
