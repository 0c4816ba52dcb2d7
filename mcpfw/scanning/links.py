"""Signed links. One names the key that signed it, and opens one file for a short time. It holds no secret key."""

import re
from collections.abc import Iterator

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import Detector, Span
from mcpfw.scanning.randomness import is_random

_AND = rb"(?:[?&;]|%(?:25)?(?:26|3F)|\\u0026)"
_EQUALS = rb"(?:=|%(?:25)?3D|\\u003d)"
_KEY_PARAMETER = re.compile(
    _AND + rb"(?:X-(?:Amz|Oss)-Credential|(?:AWS|OSS)AccessKeyId|q-ak)" + _EQUALS + rb"\Z", re.IGNORECASE
)
_SIGNED = re.compile(rb"signature%b|(?:aws4|aliyun_v4)_request" % _EQUALS, re.IGNORECASE)
_SECRET_PARAMETER = re.compile(rb"secret_?(?:access_?)?key" + _EQUALS, re.IGNORECASE)
# How GitHub links to an image in an issue.
_IMAGE_LINK = re.compile(rb"private-user-images\.githubusercontent\.com\\*+/[\w\\/.-]++\?jwt=\Z")
_LINK = re.compile(rb"""[^\x00-\x20"'<>)|]*+""")
_SECRET_KEY = re.compile(rb"(?<![\w+/%.-])[A-Za-z0-9+/]{40}(?![\w+/%=-]|\.\w)")
_LONGEST_LINK = 4096
_NEAR = 128


class OutsideSignedLinks:
    """A detector, less its finds in the query of a signed link."""

    def __init__(self, detector: Detector) -> None:
        self._confirm = detector.confirm
        self.name, self.signal = detector.name, detector.signal
        self.extent, self.pattern = detector.extent, detector.pattern

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        return (span for span in self._confirm(text, end, budget) if not _is_in_a_signed_link(text, span[0], budget))


def _is_in_a_signed_link(text: bytes, at: int, budget: Budget) -> bool:
    if _IMAGE_LINK.search(text, max(0, at - 192), at):
        return True
    if not _KEY_PARAMETER.search(text, max(0, at - 32), at):
        return False
    before, after = _LINK.match(text[max(0, at - _LONGEST_LINK) : at][::-1]), _LINK.match(text, at, at + _LONGEST_LINK)
    assert before and after
    start, end = at - before.end(), after.end()
    budget.spend(end - start)
    if not _SIGNED.search(text, start, end) or _SECRET_PARAMETER.search(text, start, end):
        return False
    near = _SECRET_KEY.finditer(text, max(0, start - _NEAR), end + 2 * _NEAR)
    return not any(
        key.start() < end + _NEAR and not key[0].islower() and is_random(key[0].decode(), 30) for key in near
    )
