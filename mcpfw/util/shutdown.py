"""Tells the parts of a running firewall that it is stopping."""

from collections.abc import Callable


class Shutdown:
    def __init__(self) -> None:
        self.has_begun = False
        self.listeners: set[Callable[[], None]] = set()

    def begin(self) -> None:
        self.has_begun = True
        for listener in list(self.listeners):
            listener()
