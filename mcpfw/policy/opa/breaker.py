"""A circuit breaker, so that a dead OPA does not cost each call a deadline."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from mcpfw.policy.opa.wire import NoAnswer
from mcpfw.util import log

FAILURES_TO_OPEN = 5
REST_SECONDS = 1.0


class Breaker:
    def __init__(self) -> None:
        self._failures = 0
        self._rests_until = 0.0
        self._probing = False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A `NoAnswer` from the body is a failure. A cancelled attempt counts neither way."""
        probe = self._failures >= FAILURES_TO_OPEN
        if probe:
            if self._probing or time.monotonic() < self._rests_until:
                raise NoAnswer("circuit_open")
            self._probing = True
        try:
            yield
        except NoAnswer:
            self._failures += 1
            self._rests_until = time.monotonic() + REST_SECONDS
            raise
        else:
            if self._failures >= FAILURES_TO_OPEN:
                log.info("opa_recovered")
            self._failures = 0
        finally:
            if probe:
                self._probing = False
