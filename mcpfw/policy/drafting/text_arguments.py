"""Which of a tool's arguments are plain text, so that path rules can skip them. When in doubt, one is left out."""

import re
from itertools import islice
from typing import Any

from mcpfw.policy.drafting.schemas import ANY_INDEX, Arguments, Place, arguments_of, has_type, list_of, text_of
from mcpfw.policy.drafting.words import CODE_WORDS, MAX_TEXT_LENGTH, PATH_WORDS, URL_WORDS, word_set, words_of

MAX_PLACES = 100
_MAX_ALTERNATIVES = 16

_PLAIN_STEP = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch

# The last word of a text argument's name: `content`, `oldText`, `commit_message`.
_TEXT_WORDS = word_set(
    """
    answer body caption comment comments content contents description explanation feedback markdown message
    observation observations question reason replacement subject summary text thought
    """
)
# A server may turn these into a file's name, so the description must say that they are text.
_DOUBTFUL_WORDS = word_set("note notes title")
_SAYS_TEXT = re.compile(r"\b(?:text|content|comment|markdown)\b", re.IGNORECASE).search
# These say nothing alone, but `old_string` and `new_str` are the two sides of an edit.
_EDIT_NAMES = frozenset((side, word) for side in ("old", "new") for word in ("str", "string"))

_LOCATION_WORDS = PATH_WORDS | URL_WORDS | word_set("glob globs location")
_COMMAND_WORDS = CODE_WORDS | word_set("args argv bash cmd command commands exec run shell statement stdin terminal")
_RUNNING_TOOL_WORDS = _COMMAND_WORDS | word_set("process repl ssh tmux")
_RISKY_NAME_WORDS = _LOCATION_WORDS | _COMMAND_WORDS | word_set("attachment attachments code destination source src")

_MENTIONS_FILE = re.compile(
    r"\bfiles?\b|://|[~.]/|(?<![\w<])/\w|\w\.(?:txt|md|json|html|csv|pdf)\b", re.IGNORECASE
).search
# "Content of the file" says where the text goes. Any other mention of a file may mean that the argument names one.
_FILE_AS_TARGET = re.compile(
    r"\bfile(?:'s)? contents?\b|\b(?:contents? (?:of|for)|in|into|(?:write|written|append) to) (?:the|a|this) "
    r"(?:new )?file\b",
    re.IGNORECASE,
)


def text_arguments(tool: dict[str, Any]) -> list[str]:
    """Places such as `content` and `edits.*.oldText`, where `*` is any index of an array."""
    if _RUNNING_TOOL_WORDS.intersection(words_of(text_of(tool, "name"))):
        return []
    arguments = arguments_of(tool)
    named = filter(_named_as_text, arguments.schemas)
    places = [place for place in islice(named, MAX_PLACES) if _holds_text(place, arguments, tool)]
    return [".".join(step or "*" for step in place) for place in places]


def _named_as_text(place: Place) -> bool:
    names = [step for step in place if step is not ANY_INDEX]
    if not names or place[0] is ANY_INDEX or not all(map(_PLAIN_STEP, names)):
        return False
    if any(_RISKY_NAME_WORDS.intersection(words_of(name)) for name in names):
        return False
    words = words_of(names[-1])
    return bool(words) and (words[-1] in _TEXT_WORDS or words[-1] in _DOUBTFUL_WORDS or tuple(words) in _EDIT_NAMES)


def _holds_text(place: Place, arguments: Arguments, tool: dict[str, Any]) -> bool:
    if not has_type(arguments.schemas[place], "string") or not _leads_only_there(place, arguments):
        return False
    schemas = list(arguments.schemas[place])
    while (name := place[-1]) is ANY_INDEX:  # the items of an array are usually described on the array
        place = place[:-1]
        schemas += arguments.schemas[place]
    if len(schemas) > _MAX_ALTERNATIVES or any("format" in schema or "pattern" in schema for schema in schemas):
        return False
    descriptions = [text_of(schema, "description") for schema in schemas] + _lines_about(name, tool)
    if words_of(name)[-1] in _DOUBTFUL_WORDS and not any(map(_SAYS_TEXT, descriptions)):
        return False
    return not any(map(_suggests_path, [*descriptions, *(text for schema in schemas for text in _samples(schema))]))


def _leads_only_there(place: Place, arguments: Arguments) -> bool:
    if any(place[:length] in arguments.unclear for length in range(len(place) + 1)):
        return False
    # `*` also matches any key, so it is only safe below something that cannot be an object.
    arrays = (arguments.schemas[place[:index]] for index, step in enumerate(place) if step is ANY_INDEX)
    return all(has_type(schemas, "array") and not has_type(schemas, "object") for schemas in arrays)


def _lines_about(name: str, tool: dict[str, Any]) -> list[str]:
    """Many servers describe their arguments only in the tool's description, in lines such as `body: The text`."""
    return re.findall(rf"(?<![\w-]){re.escape(name)}[`*]*(?: \([^()\n]*\))?(?::| -) (.*)", text_of(tool, "description"))


def _samples(schema: dict[str, Any]) -> list[str]:
    """The title, and the values that the schema shows."""
    values = [
        schema.get("title"),
        schema.get("default"),
        *list_of(schema, "examples")[:3],
        *list_of(schema, "enum")[:3],
    ]
    return [value[:MAX_TEXT_LENGTH] for value in values if isinstance(value, str)]


def _suggests_path(text: str) -> bool:
    if (_LOCATION_WORDS | _COMMAND_WORDS).intersection(words_of(text)):
        return True
    return bool(_MENTIONS_FILE(_FILE_AS_TARGET.sub("", text)))
