"""The paths that a string may name on this machine: all of it, or a word of it, as in a shell command."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from mcpfw.policy.patterns import file_url_readings, path_spellings
from mcpfw.policy.prose import without_prose
from mcpfw.policy.unicode import without_ignored
from mcpfw.protocol.wirejson import utf8
from mcpfw.util.patternset import PatternSet, literal
from mcpfw.util.pieces import stretches

_BETWEEN_WORDS = r"""\s\0"'`;&|<>(){},=:"""
_BREAKS_A_WORD = re.compile(f"[{_BETWEEN_WORDS}]").search
_RELATIVE_PATH_STARTS = re.compile(rf"[{_BETWEEN_WORDS}]\.\.?/").search
_BEFORE_A_PATH = re.compile(r"\A(?:-++\w*+|[@+*!\[]++)(?=[/~.$])")  # as in -f/a, @/a and **/a**
_AFTER_A_PATH = re.compile(r"(?<![.*?!\]])(?<!/)[.*?!\]]++\Z")  # as in a sentence that ends with /a.
_HOME = re.compile(r"(?:~|\$home)(?=/|\Z)|~[\w.-]++(?=/)")
_ONLY_DOTS = re.compile(r"[./ ]++").fullmatch
_NAME_GOES_ON = re.compile(r" [\w(]")


class Mention(NamedTuple):
    path: str  # folded, but with `..` still in it
    is_whole: bool = False  # it is all of the string
    may_go_on: bool = False  # the string may be one longer path, as "/x/notes 2" is

    @property
    def is_text(self) -> bool:
        """Whether a relative path starts in the middle of it, as in `import "../../a"`."""
        return _RELATIVE_PATH_STARTS(self.path) is not None


class PathFinder:
    def __init__(self, names: Iterable[str], clues: Iterable[str], homes: Collection[str]) -> None:
        """Each of `names` is kept in one word, whatever it holds. A string with none of `clues` is passed over."""
        odd = sorted(filter(_BREAKS_A_WORD, set(names)), key=len, reverse=True)
        part = "|".join([*map(re.escape, odd), f"[^{_BETWEEN_WORDS}]"])
        self._words = re.compile(f"(?:https?:|file:)?+(?:{part})++")
        in_no_name = [mark for mark in "\n (," if mark not in "".join(odd)]
        self._outside_words = re.compile("|".join(map(re.escape, in_no_name)) or "(?!)")
        self._clues = PatternSet([literal(utf8(clue)) or b"(?s)." for clue in sorted(set(clues))])
        self._homes = homes

    def mentions(self, text: str) -> Iterator[Mention]:
        text = without_prose(text)
        if any(map(self._may_matter, _spellings(text))):
            for spelling in _spellings(text):  # made again, since all of them at once would take much memory
                yield from self._as_a_whole(spelling)
                yield from self._as_words(spelling.replace("${home}", "$home"))

    def _as_a_whole(self, spelling: str) -> Iterator[Mention]:
        for whole in {spelling, spelling.strip(), spelling.partition("\0")[0]}:
            yield from (Mention(path, is_whole=True) for path in self._readings(whole))

    def _as_words(self, spelling: str) -> Iterator[Mention]:
        first = self._words.match(spelling)
        if first and first[0].startswith("/") and _NAME_GOES_ON.match(spelling, first.end()):
            yield Mention(first[0], may_go_on=True)
            spelling = spelling[first.end() :]
        found = (self._words.findall(spelling[start:end]) for start, end in stretches(spelling, self._outside_words))
        for word in {word for words in found for word in words if "/" in word}:
            if self._has_clue(without_ignored(word)):
                for form in {word, _AFTER_A_PATH.sub("", _BEFORE_A_PATH.sub("", word))}:
                    yield from map(Mention, self._readings(form))

    def _may_matter(self, spelling: str) -> bool:
        joined = spelling.replace("\n", "").replace("\r", "").replace("\t", "")  # as URL parsers read it
        return self._has_clue(spelling) or ("file:" in joined and self._has_clue(joined))

    def _has_clue(self, text: str) -> bool:
        return self._clues.found_in(utf8(text)) or _ONLY_DOTS(text) is not None

    def _readings(self, written: str) -> Iterator[str]:
        for path in filter(None, (*file_url_readings(written), written)):
            yield path
            if home := _HOME.match(path):
                yield from (folder + path[home.end() :] for folder in self._homes)


def _spellings(text: str) -> Iterator[str]:
    yield from path_spellings(text)
    # As a shell reads it. A backslash is also no slash to a server on this machine.
    if (unquoted := text.replace('"', "").replace("'", "").replace("\\", "")) != text:
        yield from path_spellings(unquoted)
