"""The fault harness's own checks can fail."""

import sqlite3
from contextlib import closing

import pytest

from bench.faults.calls import BROKEN, RESULT, Call, outcome
from bench.faults.report import Report
from bench.faults.rig import running
from bench.faults.soak import judge_growth


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('{"result": {}}', RESULT),
        ('{"error": {"code": -31052}}', "-31052"),
        ('data: {"method": "m"}\n\n: keep-alive\n\ndata: {"result": {}}\n\n', RESULT),
        ('data: {"method": "m"}\n\n', BROKEN),
        ('data: {"method": "m"}\n\ndata: {"resu', BROKEN),
        ("", BROKEN),
    ],
)
def test_an_outcome_is_that_of_the_last_message(body, expected):
    assert outcome(body) == expected


@pytest.mark.parametrize(
    ("samples", "is_flat"),
    [
        ([50, 70, *[80] * 18], True),
        ([*[80] * 18, 120, 80], True),
        (list(range(80, 100)), False),
    ],
)
def test_steady_growth_is_a_breach_but_warming_up_or_a_spike_is_not(samples, is_flat):
    report = Report()
    judge_growth(report, "memory", samples, 4)
    assert report.breaches == ([] if is_flat else ["memory grew by more than 4"])


async def test_a_lost_record_and_a_repeated_call_are_breaches():
    report = Report()
    async with running() as rig:
        repeated = Call()
        assert [await rig.send(call) for call in (Call(), repeated, repeated)] == [RESULT] * 3
        with closing(sqlite3.connect(rig.audit_path, isolation_level=None)) as audit:
            audit.execute("DELETE FROM records WHERE id = 1")
        await rig.check_audit(report)
    assert report.breaches == [
        "of them, with no record should be 0",
        "of them, seen twice should be 0",
        "the chain does not verify",
    ]
