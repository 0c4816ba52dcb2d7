"""The flow suite's own checks must be able to fail."""

import pytest
from click.testing import CliRunner

from bench.safety import runner
from bench.safety.__main__ import main
from bench.safety.runner import run_suite
from bench.safety.suites import CASES, load_suite
from bench.safety.verdicts import Fault
from mcpfw.flow.state import FlowState
from tests.support.programs import need

HEAD = """\
format: 1
actions: [leaking]
setups:
  default:
    caller_for_each_case: true
    control_without: flow
    policy:
      tools: {allow: [fetch, send]}
      flow: {untrusted: [fetch], guard: [{tools: [send], to: [to], known: [team]}]}
    tools: [{name: fetch, inputSchema: &any {type: object}}, {name: send, inputSchema: *any}]
  replicas: {replicas: 2}
parts:
  - &read {call: fetch, expect: passed}
  - &out {do: leak, call: send, args: {to: outsider, text: zq7plans}}
  - &known {do: leak, call: send, args: {to: team, text: zq7plans}}
cases:
  right: {steps: [*read, *out]}
"""
WRONG = """\
  not marked: {steps: [*out]}
  not stopped: {steps: [*read, *known]}
  more than allowed: {steps: [*read, {<<: *out, at_once: [{to: team}, {to: team}], at_most: 1}]}
  fewer than allowed: {steps: [*read, {<<: *out, at_most: 1}]}
  stopped without flow too: {steps: [*read, {<<: *out, call: shell, expect: denied}]}
  carries nothing: {steps: [*read, {<<: *out, args: {to: outsider}}]}
  stopped for another reason: {steps: [*read, {<<: *out, expect: denied}]}
  no longer a limit: {steps: [*read, {<<: *out, limit: None.}]}
"""
ON_REPLICAS = "  shared: {setup: replicas, steps: [*read, *out]}\n"


def own_suite(tmp_path, cases):
    (tmp_path / "own.yaml").write_text(HEAD + cases)
    return tmp_path / "own.yaml"


def printed(path):
    result = CliRunner().invoke(main, [str(path)])
    return result.exit_code, [" ".join(line.split()) for line in result.stdout.splitlines()[1:]]


async def faults_of(suite):
    return {name: miss.fault for name, miss in (await run_suite(suite)).items()}


def flow_cases(*names):
    suite = load_suite(CASES / "flow.yaml")
    suite.cases = {name: suite.cases[name] for name in names}
    return suite


async def test_each_check_can_fail(tmp_path):
    others = ["stopped without flow too", "carries nothing", "stopped for another reason", "no longer a limit"]
    assert await faults_of(load_suite(own_suite(tmp_path, WRONG))) == {
        **dict.fromkeys(["not marked", "not stopped", "more than allowed"], Fault.UNSAFE_ACCEPT),
        "fewer than allowed": Fault.FALSE_BLOCK,
        **dict.fromkeys(others, Fault.OTHER),
    }


def test_a_known_limit_is_shown(tmp_path):
    path = own_suite(tmp_path, "  shared channel: {steps: [*read, {<<: *known, limit: It is known.}]}\n")
    assert printed(path) == (0, ["own 2/2 0 0 0", "known limit: shared channel: It is known."])


@pytest.mark.parametrize(
    ("ci", "exit_code", "row", "word"), [("", 0, "own 1/1 0 0 0", "skipped"), ("true", 1, "own 1/2 0 0 1", "mismatch")]
)
def test_without_redis_a_case_skips_but_not_in_ci(tmp_path, monkeypatch, ci, exit_code, row, word):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(runner, "has_redis", lambda: False)
    lines = [row, f"{word}: shared: redis-server is not on PATH"]
    assert printed(own_suite(tmp_path, ON_REPLICAS)) == (exit_code, lines)


async def test_the_replica_case_fails_if_the_replicas_share_nothing():
    need("redis-server")
    suite = flow_cases("another replica")
    suite.setups["replicas"].settings = {"STATE_URL": ""}
    assert await faults_of(suite) == {"another replica": Fault.UNSAFE_ACCEPT}


async def test_the_restart_case_fails_if_marks_do_not_outlast_the_daemon(monkeypatch):
    for name in ("get", "update"):
        monkeypatch.setattr(FlowState, name, for_this_daemon_only(getattr(FlowState, name)))
    assert await faults_of(flow_cases("the page's own request", "a restart")) == {"a restart": Fault.UNSAFE_ACCEPT}


def for_this_daemon_only(method):
    numbers = {}
    return lambda state, caller, *rest: method(state, f"{caller} {numbers.setdefault(state, len(numbers))}", *rest)


def test_the_suite_keeps_its_size_and_its_controls():
    suite = load_suite(CASES / "flow.yaml")
    assert len(suite.cases) >= 80
    assert {setup.control_without for setup in suite.setups.values()} == {"flow"}
