"""The shortcuts in `Globs`, against `fnmatch`."""

from fnmatch import fnmatchcase

from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcpfw.policy.patterns import Globs


@settings(max_examples=600)
@given(st.lists(st.text("ab/*?[]!.\n", max_size=6), max_size=3), st.text("ab/[]!.\n", max_size=4))
@example(["*"], "a")
@example(["[ab]", "?"], "b")
@example(["[]a]b"], "]b")
@example(["a*[b"], "a[b")
def test_a_list_matches_what_one_of_its_patterns_does(patterns, text):
    matching = [pattern for pattern in patterns if fnmatchcase(text, pattern)]
    assert Globs(patterns).match(text) in (matching or [None])
