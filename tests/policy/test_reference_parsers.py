"""On random input, the firewall's parsers either refuse or agree with other parsers."""

import email.policy
import itertools
import ntpath
import posixpath
import random
import re
import unicodedata
from collections import Counter
from email.utils import getaddresses
from urllib.parse import unquote, urlsplit

from yarl import URL

from mcpfw.policy.folders import path_inside
from mcpfw.protocol.addresses import read_addresses
from mcpfw.protocol.urls import read_url


def answers(parse, *columns):
    """Texts made of one to `most` pieces of each column, with the answer for those that are not refused."""
    chance = random.Random(1)
    for _ in range(20_000):
        text = "".join(piece for most, pieces in columns for piece in chance.choices(pieces, k=chance.randint(1, most)))
        try:
            yield text, parse(text)
        except ValueError:
            continue


def as_on_windows(path):
    names = ntpath.normpath("C:" + path)[2:].split("\\")
    return "/".join(name.partition(":")[0].rstrip(". ") for name in names)


SERVER_STEPS = [
    str.strip,
    unquote,
    unquote,
    lambda path: unicodedata.normalize("NFKC", path),
    lambda path: path.replace("\\", "/"),
    str.lower,
    as_on_windows,
]


def readings(path):
    found = {path}
    for step in SERVER_STEPS:
        found |= set(map(step, found))
    return {posixpath.normpath("/" + reading.lstrip("/")) for reading in found}


def test_a_path_is_on_the_same_side_for_every_server():
    slashes = ["/"] * 8 + ["", "//", "\\", "%2f", "\uff0f"]
    names = ["repo", "a", "..", "."] * 4 + ["REPO", "repo.", "%72epo", "repo:s", "...", ".. ", " ", "%2e", "%252e."]
    steps = list(map("".join, itertools.product(slashes, names)))
    seen = Counter()
    for path, inside in answers(lambda path: path_inside(path, "/repo"), (1, ["/repo", "/a", "/"]), (5, steps)):
        seen[inside] += 1
        assert {(reading + "/").startswith("/repo/") for reading in readings(path)} == {inside}, path
    assert min(seen[True], seen[False]) > 1000


def test_a_url_has_the_same_host_and_path_for_other_parsers():
    starts = ["https://", "HTTP://", "https://", "https:/"]
    hosts = ["a.test", "B.test"] * 6 + [*".@:\\#?[] ", ":8", "1", "0x1", "%2e", "[2001:db8::1]", "\u00df"]
    paths = ["/a", "/b", "/..", "/.", "/"] * 3 + [*"\\?#@;%", "%2e", "%2F", "%41", "\u00e4"]
    found = list(answers(read_url, (1, starts), (3, hosts), (5, paths)))
    for text, url in found:
        split, other = urlsplit(text), URL(text)
        assert url.host == split.hostname.removesuffix(".") == other.raw_host.removesuffix("."), text
        assert (url.scheme, url.port, url.query) == (split.scheme, other.port, split.query), text
        assert unquote(url.path) == other.path, text
    assert len(found) > 2000


def test_recipients_are_the_same_for_other_parsers():
    pieces = ["a@b.test", "<C@d.test>", "Jo A. Ek <e@f.test>", '"Doe, Jo" <g@h.test>', ", ", ",", " "] * 4
    pieces += [*'"<>()@:;\\%![]\n', "Jo", "=?utf-8?q?a?="]
    found = list(answers(read_addresses, (6, pieces)))
    for text, addresses in found:
        commas = re.sub('("[^"]*")|;', lambda match: match[1] or ",", text).rstrip(", ")
        assert addresses == [address.lower() for _, address in getaddresses([commas])], text
        header = email.policy.default.header_factory("to", commas)
        assert addresses == [address.addr_spec.lower() for address in header.addresses], text
    assert len(found) > 2000
