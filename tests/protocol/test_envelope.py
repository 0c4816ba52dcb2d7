import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mcpfw.protocol import headers, trace, tree
from mcpfw.protocol.jsonrpc import BadEnvelope, message_kind


@given(st.text() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False))
@example("=?base64?YQ==?=")
@example(" a\t")
@example(10**50)
def test_an_encoded_header_agrees_with_its_value_alone(value):
    header = headers.encode_value(value)
    assert headers.is_plain(header) and header == header.strip()
    assert headers.agrees(header, value)
    assert not headers.agrees(header, f"{value}x")


@pytest.mark.parametrize(
    ("header", "value"),
    [("é", "é"), ("é", None), ("=?base64?!?=", None), ("=?base64?/w==?=", "ÿ"), ("1", True), ("true", 1), ("[]", [])],
)
def test_headers_that_disagree(header, value):
    assert not headers.agrees(header, value)


def test_numbers_agree_by_value():
    assert headers.agrees("42.0", 42) and headers.agrees("42", 42.0) and not headers.agrees("42", 43)


@pytest.mark.parametrize(
    ("members", "kind"),
    [
        ({"id": 0, "method": "m"}, "request"),
        ({"method": "m", "params": {"arguments": {"Name": 1}}}, "notification"),
        ({"id": "", "result": {}}, "result"),
        ({"id": None, "error": {}}, "error"),
    ],
)
def test_kinds_of_message(members, kind):
    assert message_kind({"jsonrpc": "2.0", **members}) == kind


@pytest.mark.parametrize(
    "members",
    [
        *({"id": bad, "method": "m"} for bad in (None, True, 1.5, [])),
        *({"method": "m", "params": bad} for bad in ([], {"Name": 1}, {"_meta": 1}, {"_meta": {"TraceParent": 1}})),
        {"method": "m", "param\u017f": {}},
        {"method": "m", "jsonrpc": 2},
        {"id": 1, "method": "m", "result": {}},
        {"id": 1, "result": {"result": {"Tools": []}}},
        {"result": {}},
        {},
    ],
)
def test_bad_envelopes(members):
    with pytest.raises(BadEnvelope):
        message_kind({"jsonrpc": "2.0", **members})


def test_a_new_span_keeps_the_trace():
    parent = trace.parse_traceparent(trace.new_span(None).traceparent)
    child = trace.new_span(parent)
    assert child.trace_id == parent.trace_id and child.span_id != parent.span_id
    assert trace.parse_traceparent(parent.traceparent + "\n") is None
    assert trace.parse_traceparent(parent._replace(trace_id="0" * 32).traceparent) is None


def test_rebuilding_leaves_the_original_alone():
    value = {"a": ["x", {"b": "y"}]}
    assert tree.replaced(value, ("a", 1, "c", "d"), 1) == {"a": ["x", {"b": "y", "c": {"d": 1}}]}
    assert tree.map_strings(value, str.upper) == {"a": ["X", {"b": "Y"}]}
    assert [path for path, _ in tree.walk(value)] == [(), ("a",), ("a", 0), ("a", 1), ("a", 1, "b")]
    assert value == {"a": ["x", {"b": "y"}]}
