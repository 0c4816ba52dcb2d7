import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.protocol import wirejson
from mcpfw.protocol.splicing import spliced
from mcpfw.protocol.tree import replaced, walk

scalars = (
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([1.0, 0.5, 2**70, "", "é", ' ,:"}]', "\ud83d"])
)
keys = st.sampled_from(["a", "b", "", "é:", '"'])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner), max_leaves=12)
layouts = st.sampled_from([{}, {"indent": "\r\t"}, {"separators": (",", ":")}, {"separators": (" , ", " : ")}])


def parsed(text):
    return wirejson.parse(text.encode(), wirejson.TRUSTED)


@settings(max_examples=400)
@given(values, values, layouts, st.integers(0, 100))
def test_the_bytes_say_the_new_value(old, part, layout, place):
    document = parsed(f" {json.dumps(old, **layout)}\n")
    paths = [path for path, _ in walk(document.value)]
    edited = replaced(document.value, paths[place % len(paths)], part)
    for new in (part, edited, copy.deepcopy(edited)):
        assert json.dumps(json.loads(spliced(document.raw, document.value, new))) == json.dumps(new)


@given(values, layouts)
def test_a_copy_keeps_every_byte(old, layout):
    document = parsed(json.dumps(old, **layout))
    assert spliced(document.raw, document.value, copy.deepcopy(document.value)) == document.raw


@pytest.mark.parametrize(
    ("new", "written"),
    [
        ([1.1, [2.0], 300.0, 4], "[1.10,[ 2.00 ],3E2,4]"),
        ([0, 1.1, [2.0], 300.0], "[0,1.10,[ 2.00 ],3E2]"),
        ([1.1, 300.0], "[1.10,3E2]"),
        ([1.1, "x", 300.0], '[1.10,"x",3E2]'),
        ([], "[]"),
    ],
)
def test_items_keep_their_bytes_when_others_come_or_go(new, written):
    assert spliced(b"[1.10,[ 2.00 ],3E2]", [1.1, [2.0], 300.0], new).decode() == written
