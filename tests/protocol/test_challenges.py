import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcpfw.protocol.challenges import MAX_SCOPES, Challenge, bearer_challenge, scopes_in


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (['Bearer resource_metadata="https://a/b", scope="x y"'], Challenge(None, ("x", "y"), "https://a/b")),
        (["bearer ERROR = invalid_token,scope=x"], Challenge("invalid_token", ("x",))),
        (['Basic realm="a", scope="no", Bearer scope="x", DPoP error="no"'], Challenge(None, ("x",))),
        (['Basic realm="a"', 'Bearer scope="x"'], Challenge(None, ("x",))),
        ([r'Bearer error_description="a \", scope=\"no\"", scope="x"'], Challenge(None, ("x",))),
        (['Negotiate YWJj==, Bearer scope="x"'], Challenge(None, ("x",))),
        (['Basic realm="Bearer scope=no"'], Challenge()),
        ([], Challenge()),
    ],
)
def test_only_the_bearer_challenge_is_read(headers, expected):
    assert bearer_challenge(headers) == expected


@given(st.text(' ,="\\aB\t'))
def test_a_quoted_value_is_never_read_as_a_parameter(value):
    quoted = value.replace("\\", "\\\\").replace('"', '\\"')
    assert bearer_challenge([f'Bearer error="{quoted}", scope="x"']) == Challenge(value, ("x",))


def test_scopes_are_valid_distinct_and_bounded():
    assert scopes_in('a b a "c" \x1b[2J é') == ("a", "b")
    assert len(scopes_in(" ".join(map(str, range(1000))))) == MAX_SCOPES
