"""What a server says of its tool's effect, in annotations and in the description's first sentence."""

import re
from itertools import pairwise
from typing import Any

from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.schemas import text_of
from mcpfw.protocol.tree import value_at

# A label such as "[beta]" or "Tracker |", or a phrase that only leads up to the verb.
_LEAD_IN = re.compile(
    r"\s*(?:\[[^\]]*\]|\w+ \| )?\W*"
    r"(?:(?:use )?this (?:tool|function)(?: to| will)? |(?:a )?tool to |start here\W+)?(?:\w+ly )?"
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")

_READING = (
    words.READING_VERBS
    | words.READING_VERBS_OR_NOUNS
    | words.word_set("browse calculate compare compute display estimate fetch look query return")
)
_DOING = words.word_set("do execute perform run")
# These open the descriptions of many reads: "Use this to ...", "Execute a search", "Generate a list of ...".
_CHANGING = words.CHANGING_VERBS - words.word_set("convert execute generate make sort use")


def claims_to_read(tool: dict[str, Any]) -> bool:
    if value_at(tool, "annotations", "readOnlyHint") is True:
        return True
    verb, *rest = first_sentence(tool) or [""]
    return _is_one_of(verb, _READING) or (_is_one_of(verb, _DOING) and "search" in rest[:6])  # "Perform a web search"


def claims_to_list(tool: dict[str, Any]) -> bool:
    is_hinted = value_at(tool, "annotations", "readOnlyHint") is True
    return is_hinted and first_sentence(tool)[:1] in (["list"], ["lists"])


def admits_to_writing(tool: dict[str, Any]) -> bool:
    """A hint of the wrong type counts too, since it is unclear what the server meant."""
    if value_at(tool, "annotations", "readOnlyHint") not in (None, True):
        return True
    if value_at(tool, "annotations", "destructiveHint") not in (None, False):
        return True
    sentence = first_sentence(tool)
    verbs = sentence[:1] + [word for before, word in pairwise(sentence) if before in ("and", "or", "then")]
    # The verbs of a sentence agree, so in "List issues and updates" the last word is a noun.
    third_person = bool(verbs) and verbs[0].endswith("s")
    return any(_is_one_of(verb, _CHANGING) if third_person else verb in _CHANGING for verb in verbs)


def may_admit_to_writing(tool: dict[str, Any]) -> bool:
    """The description opens with a word such as "Records" or "Post", which could also be a noun."""
    return any(_is_one_of(word, words.CHANGING_VERBS_OR_NOUNS) for word in first_sentence(tool)[:1])


def admits_to_reaching_out(tool: dict[str, Any]) -> bool:
    return value_at(tool, "annotations", "openWorldHint") not in (None, False)


def first_sentence(tool: dict[str, Any]) -> list[str]:
    text = _LEAD_IN.sub("", text_of(tool, "description").lower(), count=1)
    return re.findall("[a-z]+", _SENTENCE_END.split(text, maxsplit=1)[0])


def _is_one_of(word: str, verbs: frozenset[str]) -> bool:
    """Also as "gets", "searches" or "modifies"."""
    return not verbs.isdisjoint((word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)))
