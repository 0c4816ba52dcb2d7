import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.protocol import wirejson
from mcpfw.protocol.wirejson import TRUSTED, DuplicateKey, JsonError, JsonLimits, TooComplex

strings = st.sampled_from(['"a"', r'"\u0061"', '":"', r'"\u003a"', r'"\u003A"', r'"\ud800"', r'"\ud83d\ude00"', '"é"'])
edges = [str(sign * 2**bits + step) for sign in (1, -1) for bits in (53, 63, 64) for step in (-1, 0, 1)]
numbers = st.sampled_from([*edges, "-0", "-0.0", "1E2", "1e30", "1e999", "1e-999", "9" * 400, "NaN", "01", "true"])
texts = st.recursive(
    strings | numbers | st.floats().map(repr),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(strings, inner).map(":".join), max_size=3).map(lambda items: f"{{{','.join(items)}}}")
    ),
    max_leaves=8,
)


def outcome(parse, raw, limits=TRUSTED):
    try:
        document = parse(raw, limits)
    except JsonError as error:
        return type(error)
    return repr(document.value), document.keys, document.strings


@settings(max_examples=500)
@given(texts.map(str.encode) | st.binary(), st.just(TRUSTED) | st.builds(JsonLimits, *[st.integers(1, 6)] * 2))
def test_the_fast_parser_agrees_with_the_exact_one(raw, limits):
    assert outcome(wirejson.parse, raw, limits) == outcome(wirejson.parse_exactly, raw, limits)


@pytest.mark.parametrize(
    ("raw", "error"),
    [
        (rb'{"a":1,"\u0061":2}', DuplicateKey),
        (rb'{"a":1,"a":"\u003a"}', DuplicateKey),
        (b'{"a":1,"a":[[1]]}', DuplicateKey),
        (b'{"a":[[[[1]]]],"a":1}', TooComplex),
        (b"[[[[]]]]", TooComplex),
        (b"[1,2,3,4,5]", TooComplex),
        pytest.param(b"[" * 100000 + b"]" * 100000, TooComplex, id="very deep"),
        pytest.param(b"1" * 5000, JsonError, id="very wide"),
        *((raw, JsonError) for raw in (b"", b"NaN", b"-Infinity", b"1e999", b'"\xed\xa0\x80"', b"{} {}", b'"\n"')),
    ],
)
def test_refusals(raw, error):
    assert outcome(wirejson.parse, raw, JsonLimits(depth=3, nodes=5)) is error


@pytest.mark.parametrize("value", [2**64, -(2**63) - 1, 10**400, "a\ud800", {"\udc00": [1.0, 1, True]}, [[[1, 2]]]])
def test_values_survive_a_rewrite_exactly(value):
    assert repr(wirejson.parse(wirejson.encode(value), JsonLimits(depth=3, nodes=5)).value) == repr(value)


def test_the_canonical_form():
    assert wirejson.canonical({"b": "é", "a": [2**64, None]}) == '{"a":[18446744073709551616,null],"b":"é"}'.encode()


awkward = st.lists(st.sampled_from(["a", ":", " ", r"\\", r"\"", r"\u003a", "u003a"]), max_size=3).map("".join)
members = st.tuples(awkward, st.sampled_from(["", " ", "  ", "\r\n\t"]), awkward).map(
    lambda parts: '"{}"{}:"{}"'.format(*parts)
)


@settings(max_examples=500, derandomize=True)
@given(st.lists(members, max_size=4), st.sampled_from([0, 32768]))
def test_counting_keys_or_colons_misses_no_duplicate(items, padding):
    raw = f'[{{{", ".join(items)}}},"{"x" * padding}"]'.encode()
    assert outcome(wirejson.parse, raw) == outcome(wirejson.parse_exactly, raw)


def test_source_code_in_a_string_is_not_counted_as_keys():
    raw = wirejson.encode({"a\\": r'{"b": 1, "c\\": 2, "d\"": x[1  :]}', "e": 1})
    assert len(wirejson._key_ends().hits(raw)) == 2
