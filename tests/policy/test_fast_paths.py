"""The short cuts in the policy agree with the plain way."""

from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.policy import patterns
from tests.support.defaults import POLICY

PATHS = patterns.PathGlobs(["/etc/*", "*/.env", "*.pem", "id_rsa", "/a b"])
PIECES = [
    "etc",
    "ETC",
    ".env",
    ".pem",
    "id_rsa",
    "a",
    "b",
    "file",
    "c",
    *" ./\\%:|\n\t\0~é",
    "..",
    "%2e",
    "\x1c",
    "\x7f",
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=4).map("".join))
def test_a_plain_name_has_no_other_reading(text):
    assert (PATHS.match(text) is not None) == any(map(PATHS._globs.match, patterns._readings(text)))


async def test_a_key_that_was_seen_before_gets_the_same_verdict(firewall):
    fw = await firewall(POLICY)
    cases = [{"password": None}, {"password": "x"}, {"amount": 1}, {"value": 5000}, {"amount": {"value": 5000}}]
    cases += [{"notes/a": 1}, {"/etc/hosts": 1}]
    for _ in range(2):
        codes = [(await fw.client.call("search", case)).json.get("error", {}).get("code") for case in cases]
        assert codes == [None, -31040, None, None, -31041, None, -31040]
