"""The bound on one scan's work, which keeps its time linear whatever the text."""

from mcpfw.protocol.breach import TOO_COMPLEX, Breach

STEP = 256  # the price of one step in Python, in bytes that a regular expression reads


class Budget:
    __slots__ = ("left",)

    def __init__(self, size: int) -> None:
        self.left = 4096 * STEP + 8 * size

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Breach(TOO_COMPLEX)
