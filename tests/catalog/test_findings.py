"""Merging what several processes have seen."""

import time

from mcpfw.catalog.compare import Status
from mcpfw.catalog.differences import MAX_NEW_TOOLS, ToolDrift
from mcpfw.catalog.drift import MAX_KEPT_BYTES
from mcpfw.catalog.findings import Check, Findings


def changed(since, live=""):
    return ToolDrift(Status.TEXT_CHANGED, "digest", since=since, live=live)


def test_the_later_sighting_counts_in_either_order():
    earlier = Findings({"undone": changed(1), "on a later page": changed(3), None: changed(4)}, 1, 4, Check(5, None))
    later = Findings({"listed": changed(2)}, 2, 2, Check(2, "down"), Check(2, "down"))
    for merged in (earlier.updated_with(later), later.updated_with(earlier)):
        assert merged.found.keys() == {"on a later page", "listed", None}
        assert (merged.compared_at, merged.last_check, merged.last_failure) == (2, (5, None), (2, "down"))
        assert merged.updated_with(earlier).updated_with(later).as_json() == merged.as_json()


def test_a_change_keeps_its_first_time_and_its_text():
    merged = Findings({"tool": changed(1, "{}")}, 1).updated_with(Findings({"tool": changed(2)}, 2))
    assert (merged.found["tool"].since, merged.found["tool"].live) == (1, "{}")


def test_a_clock_that_ran_ahead_hides_nothing():
    now = time.time()
    assert Findings({}, now + 86400).updated_with(Findings({"tool": changed(now)}, now)).found


def test_the_record_stays_bounded():
    merged = Findings()
    for process in range(3):
        new = {f"{process}-{n}": ToolDrift(Status.NEW, live="x" * 10_000) for n in range(100)}
        merged = merged.updated_with(Findings(new))
    assert len(merged.found) == MAX_NEW_TOOLS and sum(each.size for each in merged.found.values()) <= MAX_KEPT_BYTES
