"""Addresses, URLs, links and folders, as flow control and the policy's functions read them."""

from contextlib import suppress

from bench.fuzz.inputs import as_text
from mcpfw.policy.autorun import is_autorun_path
from mcpfw.policy.folders import path_inside
from mcpfw.policy.mentions import PathFinder
from mcpfw.protocol import links
from mcpfw.protocol.destinations import read_destinations
from mcpfw.protocol.hosts import is_public_host

WORDS = rb"""https:// mailto: file: www. // \ @ < > " , ; ( ) [ ] :: :443 ? # % %2e %2f %40 .. /../ . xn-- 0x7f 127.1
example.com &amp; &#47; ]( href=" =? /srv/repo C: ~ $HOME .git/hooks fw""".split()
WORDS += [b" ", b"\n", b"\0", *(letter.encode() for letter in "ß。＠\xad\u0301\u200d")]  # noqa: RUF001

_FINDER = PathFinder(["fw", "my files"], ["fw", ".."], ["/home/user/"])


def seeds() -> list[bytes]:
    return [
        b'Sales <sales@example.com>, "Help, Desk" <help@mail.example.com>; b@example.org',
        b"https://Docs.Example.com.:443/a/../%7Eb?next=https%3A%2F%2Fother.example#c",
        b"http://[::ffff:127.0.0.1]:8080/",
        b'See [this](www.example.com/a_(b)) and <a href="//example.org/x&amp;y">example.net/z</a>.',
        b"/srv/repo/a/../.git/hooks/pre-commit",
        b"cat ~/fw/.env; cp 'C:\\repo\\a' file:///srv/fw",
    ]


def check(data: bytes) -> None:
    text = as_text(data)
    for value in (text, *links.links_once_rendered(text), *links.relative_links_in(text)):
        _check_destinations(value)
    assert all(link in text for link in links.links_in(text)), "a link was made up"
    is_autorun_path(text)
    list(_FINDER.mentions(text))
    with suppress(ValueError):
        assert not path_inside(f"/srv/repo/{text}/{'../' * (len(text) + 2)}etc", "/srv/repo"), "a path climbed out"
    with suppress(ValueError):
        path_inside(text, "/srv/repo", "/srv")


def _check_destinations(value: str) -> None:
    try:
        found = read_destinations(value)
    except ValueError:
        return
    for destination in found:
        assert not destination.is_address or destination.text.count("@") == 1
        if url := destination.url:
            is_public_host(url.host)
            list(links.links_inside(url.path, url.query))
            assert ".." not in url.path.split("/"), "a path still climbs"
            assert not set(url.host) & set("/@?#\\ "), "a host holds more than a host"
