"""Token buckets, in bounded memory."""

import time
from collections import OrderedDict

_MAX_KEYS = 50_000


class RateLimiter:
    """Each key may use a minute's allowance at once, and regains it evenly."""

    def __init__(self) -> None:
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def wait_for(self, key: str, per_minute: int) -> float:
        """Take one token and give 0, or give the seconds until there is one."""
        now = time.monotonic()
        full_at = max(self._full_at.get(key, now), now) + 60 / per_minute
        wait = full_at - now - 60.000001
        if wait <= 0:
            self._full_at[key] = full_at
        self._full_at.move_to_end(key)  # a refused key too, so that it is not the one forgotten
        if len(self._full_at) > _MAX_KEYS:
            self._full_at.popitem(last=False)
        return max(wait, 0.0)

    def give_back(self, key: str, per_minute: int) -> None:
        if key in self._full_at:
            self._full_at[key] -= 60 / per_minute
