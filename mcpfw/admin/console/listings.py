"""Text as numbered lines, and two texts as a diff."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import NamedTuple

from mcpfw.admin.console import markup
from mcpfw.admin.console.comparing import MAX_STEPS, Effort, differences
from mcpfw.admin.console.markup import BLANKS, MIN_FOLDED, Html, Span

_CONTEXT = 3
_STEPS_FOR_A_CHARACTER = 100
_STEPS_FOR_A_WORD = 15
# A word takes the space before it, since so common an item would make the comparison slow. Chinese has no spaces.
_WORDS = re.compile(r" ?[^\W\u2e80-\u9fff]+|[ \t]+|.", re.DOTALL)
_PATCH_START = re.compile(r"^(?:@@ -\d|\*\*\* Begin Patch)", re.MULTILINE)
_PATCH_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


class Row(NamedTuple):
    number: int
    html: Html
    kind: str = "same"


class Group(NamedTuple):
    rows: list[Row]
    folded_as: str = ""  # what the rows are called, if they are folded


@dataclass
class Listing:
    groups: list[Group] = field(default_factory=list)
    is_rough: bool = False  # some lines may be shown as changed that are not

    def count(self, kind: str) -> int:
        return sum(row.kind == kind for group in self.groups for row in group.rows)


def listing(text: str, by_word: bool = False) -> Listing:
    """A patch gets the colours of a diff. Only blank lines are folded."""
    # `by_word` is for a command, in which a line that looks removed would still run.
    kinds = _PATCH_KINDS if not by_word and _PATCH_START.search(text) else {}
    groups = []
    for is_blank, lines in groupby(enumerate(text.split("\n"), 1), lambda each: _is_blank(each[1])):
        rows = [Row(number, markup.line(line, by_word=by_word), kinds.get(line[:1], "same")) for number, line in lines]
        groups.append(Group(rows, "blank" if is_blank and len(rows) >= MIN_FOLDED else ""))
    return Listing(groups)


def diff(old_text: str, new_text: str, effort: Effort | None = None, by_word: bool = False) -> Listing | None:
    """None if the texts are too large. A removed line has its old number, and every other line its new one."""
    if not markup.fits(old_text + new_text):
        return None
    effort = effort or Effort(min(MAX_STEPS, 1000 + _STEPS_FOR_A_CHARACTER * (len(old_text) + len(new_text))))
    old, new = (text.split("\n") if text else [] for text in (old_text, new_text))

    def rows(lines: list[str], part: slice, kind: str = "same", spans: Sequence[Span] = (), tag: str = "") -> list[Row]:
        numbered = enumerate(_by_line(lines[part], spans), part.start + 1)
        return [Row(number, markup.line(line, changed, tag, by_word), kind) for number, (line, changed) in numbered]

    refusals, groups, done = effort.refusals, list[Group](), 0
    for removed, added in differences(old, new, effort):
        groups += _folded(rows(new, slice(done, added.start)), _CONTEXT if groups else 0, _CONTEXT)
        gone, come = _changed_words("\n".join(old[removed]), "\n".join(new[added]), effort)
        groups.append(Group(rows(old, removed, "removed", gone, "del") + rows(new, added, "added", come, "ins")))
        done = added.stop
    rest = rows(new, slice(done, len(new)))
    groups += _folded(rest, _CONTEXT, 0) if groups else [Group(rest)]
    return Listing(groups, effort.refusals > refusals)


def _is_blank(line: str) -> bool:
    return not line.removesuffix("\r").strip(BLANKS)


def _folded(rows: list[Row], before: int, after: int) -> list[Group]:
    end = len(rows) - after
    if end - before < MIN_FOLDED:
        return [Group(rows)]
    return [Group(rows[:before]), Group(rows[before:end], "unchanged"), Group(rows[end:])]


def _changed_words(old_text: str, new_text: str, effort: Effort) -> tuple[list[Span], list[Span]]:
    """Nothing if the texts have little in common, since marks on nearly every word help nobody."""
    if not old_text or not new_text:
        return [], []
    old, new = _WORDS.findall(old_text), _WORDS.findall(new_text)
    if not effort.spend(_STEPS_FOR_A_WORD * (len(old) + len(new))):
        return [], []
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old, new))
    gone, come = [], []
    for removed, added in differences(old, new, effort):
        # A struck-out space looks like a hyphen, so the one before a word is left out unless it is the change.
        skip = all(part[0][0] == " " and part[0].strip() for part in (old[removed], new[added]) if part)
        gone.append((min(old_at[removed.start] + skip, old_at[removed.stop]), old_at[removed.stop]))
        come.append((min(new_at[added.start] + skip, new_at[added.stop]), new_at[added.stop]))
    kept = len(old_text) - sum(end - start for start, end in gone)
    return (gone, come) if kept * 4 >= min(len(old_text), len(new_text)) else ([], [])


def _by_line(lines: list[str], spans: Sequence[Span]) -> Iterator[tuple[str, list[Span]]]:
    """`spans` are places in the joined lines. Each line gets those that touch it, as places in that line."""
    pending, start = list(reversed(spans)), 0
    for line in lines:
        end, inside = start + len(line), []
        while pending and pending[-1][0] <= end:
            first, last = pending.pop()
            inside.append((first - start, min(last, end) - start))
            if last > end + 1:
                pending.append((end + 1, last))
        yield line, inside
        start = end + 1
