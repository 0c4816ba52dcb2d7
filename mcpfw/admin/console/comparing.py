"""What differs between two sequences, found with a bounded amount of work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from itertools import accumulate

MAX_STEPS = 2_000_000


@dataclass
class Effort:
    """The work that a set of comparisons may still do."""

    steps: int = MAX_STEPS
    refusals: int = 0

    def spend(self, steps: int) -> bool:
        if steps > self.steps:
            self.refusals += 1
            return False
        self.steps -= steps
        return True


class _Matcher(SequenceMatcher[str]):
    """difflib may take cubic time. A search that costs too much finds nothing here, so that part counts as changed."""

    def __init__(self, old: Sequence[str], new: Sequence[str], effort: Effort) -> None:
        counts = Counter(new)
        # `autojunk` starts no match at a common item. That is quicker, and finds less.
        autojunk = sum(counts[item] for item in old) * 4 > effort.steps
        super().__init__(None, old, new, autojunk)
        places = vars(self)["b2j"]
        self._cost_until = [0, *accumulate(2 + len(places.get(item, ())) for item in old)]
        self._effort = effort

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if self._effort.spend(20 + self._cost_until[ahi or 0] - self._cost_until[alo]):
            return super().find_longest_match(alo, ahi, blo, bhi)
        return Match(alo, blo, 0)


def differences(old: Sequence[str], new: Sequence[str], effort: Effort) -> list[tuple[slice, slice]]:
    """Each part of `old` that is not in `new`, with what stands in its place. One of the two may be empty."""
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    matcher = _Matcher(old[start : len(old) - end], new[start : len(new) - end], effort)
    return [
        (slice(start + old_from, start + old_to), slice(start + new_from, start + new_to))
        for verb, old_from, old_to, new_from, new_to in matcher.get_opcodes()
        if verb != "equal"
    ]


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    different = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(different, min(len(old), len(new)))
