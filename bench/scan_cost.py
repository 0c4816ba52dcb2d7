"""How the secret scan's CPU time grows with its input: `python -m bench.scan_cost`.

Each input is scanned at the default size limit and at ten times that. Linear growth is a ratio near 10.
"""

import base64
import json
import random
import time
from collections.abc import Callable
from pathlib import Path

from mcpfw.config.settings import Settings
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner

LIMIT: int = Settings.model_fields["max_response_bytes"].default
_MOST_GROWTH = 25  # quadratic growth would be 100
_REPEATS = 3
_WORDS = "The quick brown fox jumps over the lazy dog. "


def _b64(text: str, times: int = 1, encoding: str = "utf-8") -> str:
    return _b64(base64.b64encode(text.encode(encoding)).decode(), times - 1) if times else text


# Each gives a piece of text, which is repeated or cut to size.
INPUTS: dict[str, Callable[[], str]] = {
    "ordinary: JSON rows": lambda: json.dumps([{"id": n, "name": f"user {n}", "note": _WORDS} for n in range(999)]),
    "ordinary: source code": lambda: Path(random.__file__).read_text(encoding="utf-8"),
    "ordinary: image": lambda: base64.b64encode(random.Random(0).randbytes(8 * LIMIT)).decode(),
    "backslashes": lambda: "\\",
    "escapes": lambda: "\\x41",
    "escapes in escapes": lambda: "\\x5c" + "x5c" * 6 + _WORDS,
    "percent signs": lambda: "%%%%%41",
    "percent in percent": lambda: "%" + "25" * 6 + "41" + _WORDS,
    "invisible marks": lambda: "a\u200b",
    "NULs": lambda: "a\0",
    "Base64 of text": lambda: _b64(_WORDS),
    "Base64 in short runs": lambda: _b64(_WORDS[:21]) + " ",
    "Base64 in short lines": lambda: "QUJD\n",
    "Base64 of UTF-16": lambda: _b64(_WORDS, 1, "utf-16-le"),
    "Base64, six deep": lambda: _b64(_WORDS * 99, 6),
    "hexadecimal": lambda: _WORDS.encode().hex(" ") + " ",
    "every encoding": lambda: f"%41\\x41a\u200b {_b64(_WORDS + '%41', 2)} {_WORDS.encode().hex()} ",
    "near misses": lambda: " Bearer authentication",
    "empty members": lambda: '"secret":"",',
    "open lists": lambda: '"secret":[',
    "one digit": lambda: "3",
    "names before strings": lambda: 'a_key="' + "a" * 14,
    "names before words": lambda: "token=" + "a" * 16 + "&",
    "spaces after a name": lambda: "token" + " " * 999,
    "logins": lambda: " -u a:b",
    "headers": lambda: "Authorization: Token " + "a" * 16 + " ",
    "attributes": lambda: '<a password="' + "*" * 20 + '" ',
    "open elements": lambda: "<password>a" + " " * 40,
    "open passphrases": lambda: "password: 'a " + "''" * 40,
    "captions": lambda: '"password":"' + "\\u5bc6 Mot de passe " * 20 + '",',
    "signed links": lambda: "&AWSAccessKeyId=AKIA" + "Q7" * 8 + "&Signature=a",
    "Secrets on one line": lambda: "kind: Secret " + " " * 60,
    "Secrets in Secrets": lambda: "".join(" " * (99 - depth) + "kind: Secret\n" for depth in range(99)),
    "Secrets with no start": lambda: '"kind":"Secret",' + "{}" * 30,
    "closing lines": lambda: "a b\n" * 150 + "-----END PRIVATE" + " KEY-----",
    "short prefixes": lambda: " s." + "a" * 24 + " EAAA" + "A" * 60,
    # As close together as the budget lets them be. Closer ones are refused sooner.
    "masked members": lambda: '"secret":"***",'.ljust(33),
    "example keys": lambda: "AKIA" + "IOSFODNN7EXAMPLE".ljust(20),
    "example URLs": lambda: "a://b:password@".ljust(24),
    "example variables": lambda: "PASSWORD=changeme".ljust(43) + "\n",
}


def cost(scanner: SecretScanner, piece: str, size: int) -> tuple[float, str]:
    """The least CPU time of a few scans, and their verdict."""
    data = piece.encode()
    document = Document.of((data * (size // len(data) + 1))[:size].decode(errors="ignore"))
    times = []
    for _ in range(_REPEATS):
        started = time.process_time()
        try:
            verdict = "found" if scanner.scan(document) else "clean"
        except InspectionError:
            verdict = "refused"
        times.append(time.process_time() - started)
    return min(times), verdict


def main() -> int:
    scanner = SecretScanner()
    print(f"{'input':24}{'ms at limit':>12}{'over rows':>11}{'growth at 10x':>15}  verdicts")
    rows, worst = 0.0, 0.0
    for name, build in INPUTS.items():
        piece = build()
        (small, verdict), (large, later) = cost(scanner, piece, LIMIT), cost(scanner, piece, 10 * LIMIT)
        rows, worst = rows or small, max(worst, large / small)
        print(f"{name:24}{small * 1000:12.2f}{small / rows:11.1f}{large / small:15.1f}  {verdict}, {later}")
    return int(worst > _MOST_GROWTH)


if __name__ == "__main__":
    raise SystemExit(main())
