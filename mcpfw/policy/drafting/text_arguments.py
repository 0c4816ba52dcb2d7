"""Which of a tool's arguments are plain text, so that path rules can skip them. When in doubt, one is left out."""

import re
from typing import Any

from mcpfw.policy.drafting.schemas import ANY_INDEX, Place, arguments_of, list_of, text_of
from mcpfw.policy.drafting.words import CODE_WORDS, URL_WORDS, word_set, words_of

MAX_PLACES = 100

_PLAIN_STEP = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch

# The last word of a text argument's name: `content`, `oldText`, `commit_message`.
_TEXT_WORDS = word_set(
    """
    answer body caption comment comments content contents description explanation feedback markdown message note notes
    observation observations question reason replacement subject summary text thought title
    """
)
# These say nothing alone, but `old_string` and `new_str` are the two sides of an edit.
_EDIT_NAMES = frozenset((side, word) for side in ("old", "new") for word in ("str", "string"))

_PATH_WORDS = URL_WORDS | word_set(
    """
    cwd dir directories directory dirs filename filenames filepath filepaths folder folders glob globs location path
    pathname paths
    """
)
_COMMAND_WORDS = CODE_WORDS | word_set("args argv bash cmd command commands exec run shell stdin terminal")
_RISKY_NAME_WORDS = _PATH_WORDS | _COMMAND_WORDS | word_set("attachment attachments code destination source src")

_MENTIONS_FILE = re.compile(r"\bfiles?\b|file:|[~.]/|(?<!\w)/\w+/", re.IGNORECASE).search
# "Content of the file" says where the text goes. Any other mention of a file may mean that the argument names one.
_FILE_AS_TARGET = re.compile(
    r"\bfile(?:'s)? contents?\b|\b(?:contents? (?:of|for)|in|into|(?:write|written|append) to) (?:the|a|this) "
    r"(?:new )?file\b",
    re.IGNORECASE,
)


def text_arguments(tool: dict[str, Any]) -> list[str]:
    """Places such as `content` and `edits.*.oldText`, where `*` is any index of an array."""
    if _COMMAND_WORDS.intersection(words_of(text_of(tool, "name"))):
        return []
    arguments = arguments_of(tool)
    places = []
    for place, schemas in arguments.schemas.items():
        if not _named_as_text(place) or not any(map(_takes_string, schemas)):
            continue
        if any(place[:length] in arguments.unclear for length in range(len(place) + 1)):
            continue
        if not any(map(_may_be_path, _describing(place, arguments.schemas))):
            places.append(".".join(step or "*" for step in place))
    return places[:MAX_PLACES]


def _named_as_text(place: Place) -> bool:
    names = [step for step in place if step is not ANY_INDEX]
    if not names or place[0] is ANY_INDEX or not all(map(_PLAIN_STEP, names)):
        return False
    if any(_RISKY_NAME_WORDS.intersection(words_of(name)) for name in names):
        return False
    words = words_of(names[-1])
    return bool(words) and (words[-1] in _TEXT_WORDS or tuple(words) in _EDIT_NAMES)


def _takes_string(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "string" or "string" in list_of(schema, "type")[:7]


def _describing(place: Place, schemas: dict[Place, list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """The items of an array are usually described on the array."""
    return schemas[place] + (_describing(place[:-1], schemas) if place[-1] is ANY_INDEX else [])


def _may_be_path(schema: dict[str, Any]) -> bool:
    if "format" in schema or "pattern" in schema:
        return True
    text = f"{text_of(schema, 'title')}. {text_of(schema, 'description')}"
    if (_PATH_WORDS | _COMMAND_WORDS).intersection(words_of(text)):
        return True
    return bool(_MENTIONS_FILE(_FILE_AS_TARGET.sub("", text)))
