"""Links in text, and the patterns under `known`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcpfw.config.files import YamlFile
from mcpfw.policy.known import known_matcher
from mcpfw.policy.load import policy_from
from mcpfw.protocol.destinations import read_destinations, read_link
from mcpfw.protocol.links import links_in, links_once_rendered
from mcpfw.util.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.example/b?c=d.", ["https://a.example/b?c=d"]),
        ("(www.a.example), or a.example/b!", ["www.a.example", "a.example/b"]),
        ("[one](https://a.example/x_(y))[two](//b.example)", ["https://a.example/x_(y)", "//b.example"]),
        ('<a href="HTTP://a.example">b</a>', ["HTTP://a.example"]),
        ("**https:a.example**", ["https:a.example"]),
        ("192.0.2.1:8080/a and a.example?b", ["192.0.2.1:8080/a", "a.example?b"]),
        ('https://a.example"@b.example/c', ['https://a.example"@b.example/c']),
        ("src/main.py, Node.js/Deno, and/or 1/2, v1.2/3, a.example, ana@a.example, // a comment, note: this", []),
    ],
)
def test_links_are_found_as_written(text, links):
    assert list(links_in(text)) == links


@pytest.mark.parametrize(
    "text",
    [
        r"![a](https\:\/\/b\.example)",
        "&#104;ttps&colon;&sol;&sol;b.example",
        '<img src="ht\ntps://b.exa\tmple">',
        "www\u3002b\u3002example",
    ],
)
def test_a_link_that_appears_only_once_rendered_is_found(text):
    assert any(link.endswith("b.example") for link in links_once_rendered(text))


@given(st.lists(st.sampled_from([*"/\\:@.?#%[]()<>\"'=&; \n\0\ud800é", "https", "www", "a.example", "mailto", "1"])))
def test_any_text_is_read_or_called_unreadable(parts):
    text = "".join(parts)
    for read, value in [(read_destinations, text), *((read_link, link) for link in links_once_rendered(text))]:
        try:
            found = read(value)
        except ValueError:
            continue
        assert all(each.text for each in (found if isinstance(found, list) else [found]))


@pytest.mark.parametrize(
    ("pattern", "known", "unknown"),
    [
        (
            "*@example.com",
            ["A@EXAMPLE.com", "mailto:a@example.com"],
            ["a@b.example.com", "https://a.example/@example.com"],
        ),
        ("*@*.example.com", ["a@b.example.com"], ["a@example.com", "a@bexample.com"]),
        (
            "https://docs.example.com/*",
            ["HTTPS://Docs.Example.com:443", "docs.example.com/a?b"],
            ["https://docs.example.com.example.net/", "https://docs.example.com:8443/", "http://docs.example.com/"],
        ),
        ("https://example.com/team/*", ["https://example.com/team/a"], ["https://example.com/other?/team/a"]),
        ("https://*.example.com/*", ["https://a.b.example.com/"], ["https://example.net/.example.com/"]),
        ("http://example.com:*/*", ["http://example.com:81/a"], ["http://example.com.example.net:81/"]),
        ("#team-*", ["#team-a"], ["#Team-a", "#team-a,#public"]),
        ("12345", [12345, "12345"], ["123456", " 12345"]),
    ],
)
def test_a_pattern_is_matched_part_by_part(pattern, known, unknown):
    matches = known_matcher(pattern)
    assert [value for value in (*known, *unknown) if all(map(matches, read_destinations(value)))] == known


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("flow: {guard: [{to: [a]}]}", "name its tools or methods"),
        ("flow: {guard: [{tools: [a], known: [b]}]}", "no effect without `to`"),
        ("flow: {guard: [{tools: [a], to: [b], known: ['https://example.com*']}]}", "first label"),
        ("flow: {guard: [{tools: [a], to: [b], known: ['*@*example.com']}]}", "first label"),
        ("flow: {guard: [{tools: [a], to: [b], known: ['https://example.com/?a=*']}]}", "no query"),
        ("flow: {decision: allow}", "flow.decision"),
        ("flow: {untrustd: [a]}", "untrusted"),
        ("rules: [{id: a, when: flow.private, decision: deny}]", "no flow section"),
    ],
)
def test_a_mistake_in_the_section_is_named(policy, message):
    with pytest.raises(ConfigError, match=message):
        policy_from(YamlFile("policy.yaml", policy))
