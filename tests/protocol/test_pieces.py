"""A large message is read in pieces. With tiny pieces, each way of doing so must agree with the plain one."""

import json
import tracemalloc
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.fuzz import lines as lines_target
from bench.fuzz import pieces as pieces_target
from mcpfw.protocol import lines, wirejson
from mcpfw.protocol.wirejson import TRUSTED, Document, JsonLimits, TooComplex
from mcpfw.upstream.stdio import renaming
from mcpfw.upstream.transport import Outgoing
from mcpfw.util import pieces

CHARACTERS = ["a", "é", "🚀", ",", "[", "]", "{", ":", " ", r"\\", r"\"", r"\n", r"\u00e9", r"\ud83d", r"\ude00", "u"]
strings = st.lists(st.sampled_from(CHARACTERS), max_size=12).map(lambda parts: f'"{"".join(parts)}"')
spaces = st.sampled_from(["", "", " ", "\r\n" + " " * 9])
texts = st.recursive(
    strings | st.sampled_from(["1", "-0.5e3", "9" * 30, "true", "null"]),
    lambda inner: (
        st.builds(lambda items, space: f"[{space}{f'{space},'.join(items)}]", st.lists(inner, max_size=4), spaces)
        | st.builds(
            lambda members, space: f"{{{f',{space}'.join(f'{key}{space}:{item}' for key, item in members)}{space}}}",
            st.lists(st.tuples(strings, inner), max_size=3),
            spaces,
        )
        | inner.map(lambda item: "[" * 5 + item + "]" * 5)
    ),
    max_leaves=8,
).map(str.encode)
sizes = st.integers(0, 40).map(lambda size: bytes([size]))


@settings(max_examples=400)
@given(sizes, texts)
def test_parsing_measuring_and_splicing_agree_with_the_plain_way(size, raw):
    pieces_target.check(size + raw)


@settings(max_examples=300)
@given(sizes, texts, st.integers(0, 200), st.sampled_from([b"", b",", b'"', b"\\", b"]", b"\n", b"\xc3", b"1 "]))
def test_a_damaged_text_is_refused_as_the_plain_parser_refuses_it(size, raw, place, damage):
    place %= len(raw)
    pieces_target.check(size + raw[:place] + damage + raw[place + 1 :])


@pytest.mark.parametrize(
    "raw", [b"[%b[]]" % (b"[]," * 700_000), b"[" * 1_000_000 + b"]" * 1_000_000], ids=["nodes", "depth"]
)
def test_a_message_past_a_limit_is_never_built(raw):
    tracemalloc.start()
    try:
        with pytest.raises(TooComplex):
            wirejson.parse(raw, JsonLimits(depth=64, nodes=100_000))
        assert tracemalloc.get_traced_memory()[1] < 2 * len(raw)
    finally:
        tracemalloc.stop()


def test_a_large_table_holds_each_repeated_text_once_for_each_piece():
    rows = [{"id": n, "city": "Lisbon", "tags": ["packed"]} for n in range(10_000)]
    document = wirejson.parse(json.dumps(rows).encode(), TRUSTED)
    assert document.is_large
    assert document.value == rows
    assert len(set(map(id, document.strings))) < 30


@given(st.lists(st.text("aé🚀\ud83d", max_size=9), max_size=9))
def test_the_text_is_the_same_when_it_is_joined_in_pieces(parts):
    with patch.object(pieces, "PIECE_BYTES", 4), patch.multiple(wirejson, PIECE_BYTES=9, _PARTS_AT_ONCE=2):
        assert wirejson._joined_in_pieces(parts) == wirejson.utf8(wirejson.SEPARATOR.join(parts))


def test_a_text_that_structured_content_repeats_is_scanned_once():
    document = Document.of({"content": [{"text": "a report"}], "structuredContent": {"result": "a report"}})
    assert document.text.count(b"a report") == 1


@given(texts)
def test_a_digest_in_pieces_is_the_same(raw):
    with suppress(wirejson.JsonError), patch.object(pieces, "PIECE_BYTES", 3):
        value = wirejson.parse_exactly(raw, TRUSTED).value
        with patch.multiple(wirejson, PIECE_BYTES=3, _PARTS_AT_ONCE=2):
            assert wirejson.digest_in_pieces(value) == wirejson.digest(value)


ids = st.sampled_from([1, 22, "a", '"id":3'])
bodies = st.dictionaries(st.sampled_from(["id", "method", "text"]), ids | st.just("x" * 600), max_size=3)
messages = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0"), "id": ids, "result": bodies}, optional={"error": st.none()}
)
orders = messages.flatmap(lambda message: st.permutations(list(message.items()))).map(dict)


@given(orders, st.sampled_from([(",", ":"), (", ", ": ")]))
def test_the_ends_of_a_line_name_its_call(message, separators):
    line = json.dumps(message, separators=separators).encode()
    lines_target.check(b"\x40" + line + b"\n")
    if "error" not in message and message["id"] != '"id":3':
        assert json.loads(line[lines.place_of_result_id(line)]) == message["id"]


@given(orders, st.sampled_from([b'"id"', rb'"\u0069d"']))
def test_renaming_changes_the_id_and_no_other_byte(message, key):
    before, after = (wirejson.encode(each).replace(b'"id"', key) for each in (message, message | {"id": "new"}))
    assert renaming.renamed(Outgoing("POST", {}, before, value=message), "new", renaming.ID) == after
