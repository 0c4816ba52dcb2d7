from importlib import import_module

import pytest

from bench.fuzz import TARGETS, wire
from mcpfw.protocol import wirejson


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_passes_its_seeds(name):
    target = import_module(f"bench.fuzz.{name}")
    seeds = target.seeds()
    assert seeds
    for seed in [b"", *seeds, *target.WORDS]:
        target.check(seed)


def test_a_fast_parser_that_misses_a_duplicate_key_is_caught(monkeypatch):
    monkeypatch.setattr(wirejson, "_no_member_lost", lambda document: True)
    with pytest.raises(AssertionError, match="disagree"):
        wire.check(b'{"a":1,"a":2}')
