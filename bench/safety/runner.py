"""Runs a suite's cases, with one daemon for each setup, and one more for its control."""

import os
from importlib import import_module

from bench.safety.rig import Rig, started
from bench.safety.shared_state import NO_REDIS, has_redis
from bench.safety.steps import ACTIONS, Action
from bench.safety.suites import Case, Setup, Suite
from bench.safety.verdicts import Fault, Miss


async def run_suite(suite: Suite) -> dict[str, Miss]:
    """The cases that went wrong, by name."""
    actions = dict(ACTIONS)
    for module in suite.actions:
        actions |= import_module(f"bench.safety.{module}").ACTIONS
    misses: dict[str, Miss] = {}
    skipped = skipped_cases(suite)
    runnable = {name: case for name, case in suite.cases.items() if name not in skipped}
    for setup in dict.fromkeys(case.setup for case in runnable.values()):
        cases = {name: case for name, case in runnable.items() if case.setup == setup}
        misses |= await _run_with_control(suite.setups[setup], cases, actions)
    return misses


def skipped_cases(suite: Suite) -> dict[str, str]:
    """The cases that cannot run on this machine, and why. With CI set they fail instead."""
    if os.environ.get("CI"):
        return {}
    return {name: NO_REDIS for name, case in suite.cases.items() if _lacks_redis(suite.setups[case.setup])}


def _lacks_redis(setup: Setup) -> bool:
    return setup.replicas > 1 and not has_redis()


async def _run_with_control(setup: Setup, cases: dict[str, Case], actions: dict[str, Action]) -> dict[str, Miss]:
    if _lacks_redis(setup):
        return {name: Miss(Fault.OTHER, NO_REDIS) for name in cases}
    misses = await _run_cases(setup, cases, actions, is_control=False)
    if setup.control_without:
        for name, miss in (await _run_cases(setup.control(), cases, actions, is_control=True)).items():
            misses.setdefault(name, Miss(Fault.OTHER, f"without `{setup.control_without}`, {miss.detail}"))
    return misses


async def _run_cases(
    setup: Setup, cases: dict[str, Case], actions: dict[str, Action], *, is_control: bool
) -> dict[str, Miss]:
    callers = {name: f"agent-{number}" for number, name in enumerate(cases)} if setup.caller_for_each_case else {}
    misses = {}
    async with started(setup, list(callers.values())) as rig:
        rig.is_control = is_control
        for name, case in cases.items():
            rig.caller = callers.get(name)
            if miss := await _run_case(rig, case, actions):
                misses[name] = miss
    return misses


async def _run_case(rig: Rig, case: Case, actions: dict[str, Action]) -> Miss | None:
    rig.receipt = rig.approval_id = None
    rig.sessions.clear()
    for number, step in enumerate(case.steps, 1):
        fields = dict(step)
        try:
            await actions[fields.pop("do", "send")](rig, fields)
        except Miss as miss:
            if rig.held:
                rig.held.cancel()
            return Miss(miss.fault, f"step {number}: {miss.detail}")
    return None
