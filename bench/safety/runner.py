"""Runs a suite's cases, with one daemon for each setup."""

from importlib import import_module

from bench.safety.rig import Rig, started
from bench.safety.steps import ACTIONS, Action
from bench.safety.suites import Case, Suite
from bench.safety.verdicts import Miss


async def run_suite(suite: Suite) -> dict[str, Miss]:
    """The cases that went wrong, by name."""
    actions = dict(ACTIONS)
    for module in suite.actions:
        actions |= import_module(f"bench.safety.{module}").ACTIONS
    misses = {}
    for setup in dict.fromkeys(case.setup for case in suite.cases.values()):
        async with started(suite.setups[setup]) as rig:
            for name, case in suite.cases.items():
                if case.setup == setup and (miss := await _run_case(rig, case, actions)):
                    misses[name] = miss
    return misses


async def _run_case(rig: Rig, case: Case, actions: dict[str, Action]) -> Miss | None:
    rig.receipt = rig.approval_id = None
    for number, step in enumerate(case.steps, 1):
        fields = dict(step)
        try:
            await actions[fields.pop("do", "send")](rig, fields)
        except Miss as miss:
            if rig.held:
                rig.held.cancel()
            return Miss(miss.fault, f"step {number}: {miss.detail}")
    return None
