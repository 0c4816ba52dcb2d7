"""The last lines of a private key, without its first."""

import json

import pytest

from bench.credential_samples.dice import Dice
from mcpfw.plugin import redacted
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner

DICE = Dice(13)
KEY = "PRIVATE" + " KEY"
END = f"-----END {KEY}-----"
ENDINGS = [
    ["<b64>", "<b64>", END],
    ["<b22>==", END],
    ["<b64>", "<b2>==", f"-----END RSA {KEY}-----"],
    ["<b70>", "<b6>", f"-----END OPENSSH {KEY}-----"],
    ["<b64>", "<b7>=", "=<b4>", f"-----END PGP {KEY} BLOCK-----"],
    ["<b70>", f"---- END SSH2 ENCRYPTED {KEY} ----"],
    ["<b64>", "<b8>", "Private-MAC: <h64>"],
]
MARGINS = ["", " ", "+", "-", "> ", "# ", "    {}\t", "{}: ", "certs/key.pem-{}-", "2026-01-01T10:00:0{}Z app "]
LAYOUTS = {
    **{
        f"after {margin!r}": lambda lines, margin=margin: "\n".join(
            margin.format(number) + line for number, line in enumerate(lines)
        )
        for margin in MARGINS
    },
    "CRLF": "\r\n".join,
    "spaces": " ".join,
    "code": lambda lines: "\n".join(f'pem.append("{line}\\n");' for line in lines),
    "escaped slashes": lambda lines: json.dumps({"text": "\n".join(lines)}).replace("/", "\\/"),
    "a list": list,
    "rows": lambda lines: [{"n": number, "line": line} for number, line in enumerate(lines)],
}


def scan(value):
    return SecretScanner().scan(Document.of(value))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_end_of_a_key_is_found_and_cannot_be_redacted(layout):
    for ending in ENDINGS:
        shown = LAYOUTS[layout]([DICE(line) for line in ending])
        for value in ([shown], [json.dumps(shown)], [json.dumps(json.dumps(shown))]):
            assert redacted(value, scan(value)) == "[REDACTED:private_key]", value


@pytest.mark.parametrize(
    "template",
    [
        END,
        f'pem = pem.replace("-----BEGIN {KEY}-----", "").replace("{END}", "")',
        f'digest = "<b43>="\nfooter = "{END}"',
        f'digest = "<b43>="; footer = "{END}"',
        f"commit <h40>\n{END}",
        f"The file ends with this line:\n{END}",
        f"<b64>\n-----END CERTIFICATE-----\n{END}",
        f"base64EncodedPrivateKeyContents\n{END}",
        f"{'x' * 64}\n...\n{END}",
        "<b64>\n-----END PUBLIC KEY-----",
    ],
)
def test_a_closing_line_with_no_key_before_it(template):
    text = DICE(template)
    assert scan([text]) == scan([json.dumps(text)]) == []


def test_a_whole_key_is_one_find():
    key = DICE(f"-----BEGIN {KEY}-----\n<b64>\n<b64>\n{END}")
    assert [found.detector for found in scan([key])] == ["pem_private_key"]
