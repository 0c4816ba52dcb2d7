"""The bound on one scan's work, which keeps its time linear whatever the text."""

import re

from mcpfw.protocol.errors import TOO_COMPLEX, InspectionError

STEP = 256  # the price of one step in Python, in bytes that a regular expression reads


class Budget:
    __slots__ = ("left",)

    def __init__(self, size: int) -> None:
        self.left = 4096 * STEP + 16 * size

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise InspectionError(TOO_COMPLEX)

    def replace(self, pattern: re.Pattern[bytes], by: bytes, text: bytes, price: int) -> bytes:
        """`pattern.sub` at `price` a match. It stops at the first that cannot be paid for."""
        replaced, count = pattern.subn(by, text, self.left // price + 1)
        self.spend(price * count)
        return replaced
