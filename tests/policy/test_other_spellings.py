"""A denial holds however the URI or the path is written."""

import pytest

from mcpfw.chain.core.constraints import check_constraints
from mcpfw.config.files import YamlFile
from mcpfw.plugin import Refuse
from mcpfw.policy.access import UriLists
from mcpfw.policy.load import policy_from
from mcpfw.testing import call


@pytest.mark.parametrize("pattern", ["https://wiki.test/hr/*", "https://wiki.test:443/hr/*", "https://wiki.test./hr/*"])
@pytest.mark.parametrize(
    "uri",
    [
        "https://wiki.test/hr/pay",
        "https:wiki.test:443/hr/pay",
        "https:///u@wiki.test/hr/pay",
        "https:/wiki.test./hr/pay",
        "https://wiki\u3002test/hr/pay",
        "https://\uff57iki.test/hr/pay",
        "https://wi\u00adki.test/hr/pay",
        "https://wiki.test:443/hr//../pay",
        "https://wiki.test/x/../hr//../pay",
    ],
)
def test_a_url_is_denied_as_a_url_parser_reads_it(pattern, uri):
    lists = UriLists("resources", None, [pattern])
    assert lists.denial(uri) == f"resources.deny: {pattern}"
    assert lists.denial(uri.replace("/hr/", "/news/")) is None


@pytest.mark.parametrize(("allow", "deny"), [(None, ["note://a/hr/*"]), (["note://a/*"], [])])
def test_a_uri_that_is_still_encoded_at_the_limit_is_denied(allow, deny):
    lists = UriLists("resources", allow, deny)
    assert lists.denial("note://a/%25252568r/pay") == "resources: encoded too many times"
    assert lists.denial("note://a/%252520") is None


@pytest.mark.parametrize(
    ("key", "denied"),
    [("C:\\home\\.ssh\\config", True), ("%2Fetc%2Fhosts", True), (".env", True), ("etc", False), (".gitignore", False)],
)
def test_a_path_in_a_key_is_read_as_one_in_a_value(key, denied):
    limits = policy_from(YamlFile("policy.yaml", "rules: []")).constraints
    assert isinstance(check_constraints(call("write", {"files": {key: "x"}}), limits, None), Refuse) is denied
