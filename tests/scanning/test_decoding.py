import base64
import hashlib
import json
import math
import random
import re
import struct
import textwrap
from pathlib import Path
from urllib.parse import quote

import pytest

from mcpfw.protocol.errors import TOO_COMPLEX, InspectionError
from mcpfw.protocol.wirejson import Document, utf8
from mcpfw.scanning.secrets import SecretScanner
from tests.support.credentials import BY_SIGNAL, github_token, noise, private_key

OWN = ["tiny-one", 'a "quoted" päss\\word', noise(300)]
SCANNER = SecretScanner([*OWN, "short", ""])
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PROSE = "Nothing to see in this line.\n" * 200


def scan(value):
    return SCANNER.scan(Document.of(value))


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def wrapped(text, width, newline="\n"):
    return newline.join(textwrap.wrap(text, width))


def percent(text):
    return "".join(f"%{byte:02X}" for byte in text.encode())


def quoted(value, levels):
    return quoted(json.dumps({"body": value}), levels - 1) if levels else value


def redacted(text):
    data = utf8(text)
    end = len(data)
    for found in sorted(scan(text), key=lambda found: found.span, reverse=True):
        if found.span[0] < end:
            marker = f"{found.quote}[REDACTED:x]{found.quote}".encode()
            data, end = data[: found.span[0]] + marker + data[min(end, found.span[1]) :], found.span[0]
    return data.decode()


ENCODINGS = {
    "base64": b64,
    "base64, shifted by one": lambda text: b64(f" {text} and more"),
    "base64, shifted by two": lambda text: b64(f"k={text}\n"),
    "base64url": lambda text: base64.urlsafe_b64encode(f"???>>> {text}".encode()).decode().rstrip("="),
    "wrapped": lambda text: wrapped(b64(f"{'.' * 40} {text}"), 76, "\r\n"),
    "wrapped and indented": lambda text: wrapped(b64(text), 16, "\n    "),
    "glued": lambda text: f"cache{b64(text).rstrip('=')}suffix",
    "nested": lambda text: b64(b64(b64(text))),
    "utf-16le": lambda text: b64(text.encode("utf-16")),
    "utf-16be": lambda text: b64(text.encode("utf-16-be")),
    "behind a file signature": lambda text: b64(PNG + b"\0" + text.encode()),
    "right behind GIF's": lambda text: b64(f"GIF89a{text}"),
    "right behind WAV's": lambda text: b64(f"RIFF\0\0\0\0WAVE{text}"),
    "amid an image": lambda text: b64(PNG + random.Random(1).randbytes(9000) + f"\0{text}\0".encode() + bytes(99)),
    "percent": percent,
    "percent, twice": lambda text: quote(percent(text)),
    "percent of base64": lambda text: percent(b64(text)),
    "base64 of percent": lambda text: b64(percent(text)),
    "hex": lambda text: text.encode().hex(),
    "hex with spaces": lambda text: text.encode().hex(" ").upper(),
    "hex of base64": lambda text: b64(text).encode().hex(),
    "one zero width": lambda text: f"{text[:2]}\u200b{text[2:]}",
    **{ascii(mark): mark.join for mark in ("\u200d", "\u202e", "\U000e0041", "\xad", "\0", "\x1b[1;31m")},
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("levels", [0, 2])
def test_found_and_replaced(encoding, levels):
    for signal, build in BY_SIGNAL.items():
        for around in ("", PROSE):
            text = quoted(f"{around}é ({ENCODINGS[encoding](build())}) end", levels)
            assert signal in {found.signal for found in scan(text)}, signal
            text = redacted(text)
            assert scan(text) == []
            for _ in range(levels):
                text = json.loads(text)["body"]
            assert text.startswith(f"{around}é (")
            assert text.endswith(") end")


@pytest.mark.parametrize("shift", range(1, 4))
def test_a_base64_span_is_tight(shift):
    before, token = "some words" + " " * shift, github_token()
    [found] = scan(b64(f"{before}{token} and the rest"))
    assert found.span == (len(before) * 4 // 3, math.ceil(len(before + token) * 4 / 3))


@pytest.mark.parametrize("levels", range(3))
@pytest.mark.parametrize(("value", "left"), [(123456, "[REDACTED:x]"), ([None, 123456], [None, "[REDACTED:x]"])])
def test_a_bare_number_is_replaced_by_a_string(value, left, levels):
    text = redacted(quoted(json.dumps({"password": value}, indent=1), levels))
    for _ in range(levels):
        text = json.loads(text)["body"]
    assert json.loads(text) == {"password": left}


@pytest.mark.parametrize("form", [str, b64, percent, json.dumps, "\u200b".join, lambda text: text.encode().hex()])
def test_the_firewalls_own_secrets(form):
    for secret in OWN:
        assert [found.signal for found in scan(form(secret))] == ["firewall_secret"]
    assert scan(form(f"short {noise(300)[:-1]}")) == []


@pytest.mark.parametrize("levels", range(3))
def test_a_key_that_is_cut_off_ends_with_its_string(levels):
    text = redacted(quoted(json.dumps({"file": private_key()[:110], "size": 1}), levels))
    for _ in range(levels):
        text = json.loads(text)["body"]
    assert json.loads(text) == {"file": "[REDACTED:x]", "size": 1}


def test_an_encoded_string_that_is_cut_off_ends_with_its_carrier():
    head = percent('{"password": "')
    text = redacted(quoted(head + percent(noise(12)), 2))
    assert json.loads(json.loads(text)["body"]) == {"body": f"{head}[REDACTED:x]"}


def digest(number):
    return hashlib.sha512(b"%d" % number).digest()


def source():
    return "".join(path.read_text() for path in sorted(Path(re.__file__).parent.glob("*.py")))


ORDINARY = {
    "image": lambda: b64(PNG + random.Random(2).randbytes(3_000_000)),
    "bitmap": lambda: b64(b"BM" + bytes(int(128 + 120 * math.sin(n / 40)) for n in range(5000)) * 400),
    "audio": lambda: b64(b"".join(struct.pack("<h", int(120 * math.sin(n / 9))) for n in range(5000)) * 200),
    "lock file": lambda: json.dumps({f"p{n}": {"integrity": f"sha512-{b64(digest(n))}"} for n in range(3000)}),
    "hashes": lambda: "\n".join(f"{digest(n).hex()} {n * 7**30}" for n in range(3000)),
    "urls": lambda: "\n".join(f"/in?to={quote(quote(quote(f'/a b?c={n}&d=é', ''), ''), '')}" for n in range(5000)),
    "source": lambda: quoted(source(), 3),
    "source map": lambda: "//# sourceMappingURL=data:application/json;base64," + b64(json.dumps([source()] * 5)),
    "deeply escaped": lambda: quoted('a "b" \\x41 é\n' * 20, 10),
    "coloured log": lambda: "\x1b[32mok\x1b[0m 100%\n" * 14_000,
    "masked rows": lambda: json.dumps([{"at": f"a%2F{n}", "password": "***"} for n in range(6000)]),
    "cursors": lambda: [b64(f"cursor:v2:position:{n}") for n in range(9000)],
    "utf-16 file": lambda: b64((PROSE * 40).encode("utf-16")),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_data_passes(kind):
    assert scan(ORDINARY[kind]()) == []


def test_nesting_past_the_limit_is_refused():
    text = github_token()
    for _ in range(12):
        text = b64(text)
    with pytest.raises(InspectionError, match=TOO_COMPLEX):
        scan(text)


def test_decoys_do_not_use_up_the_search():
    assert [found.signal for found in scan(f"{b64(PROSE)} {PROSE} {github_token().encode().hex()}")] == ["github_token"]
