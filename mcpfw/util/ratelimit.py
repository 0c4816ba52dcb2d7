"""Token buckets, in bounded memory."""

import time

from mcpfw.util.recent import Recent

_MAX_KEYS = 50_000


class RateLimiter:
    """Each key may use a minute's allowance at once, and regains it evenly."""

    def __init__(self) -> None:
        self._full_at: Recent[float] = Recent(_MAX_KEYS)

    def wait_for(self, key: str, per_minute: int) -> float:
        """Take one token and give 0, or give the seconds until there is one."""
        now = time.monotonic()
        # Reading counts as a use, so a key that keeps being refused is not the one forgotten.
        full_at = max(self._full_at.get(key) or now, now) + 60 / per_minute
        if (wait := full_at - now - 60.000001) > 0:
            return wait
        self._full_at.put(key, full_at)
        return 0.0

    def give_back(self, key: str, per_minute: int) -> None:
        if (full_at := self._full_at.get(key)) is not None:
            self._full_at.put(key, full_at - 60 / per_minute)
