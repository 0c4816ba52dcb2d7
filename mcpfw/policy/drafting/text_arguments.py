"""Which of a tool's arguments are plain text, so that path rules can skip them. When in doubt, one is left out."""

import re
from itertools import islice
from typing import Any

from mcpfw.policy.drafting.powers import runs_code
from mcpfw.policy.drafting.schemas import (
    ANY_INDEX,
    Arguments,
    Place,
    arguments_of,
    has_type,
    is_plain_key,
    list_of,
    text_of,
)
from mcpfw.policy.drafting.words import CODE_WORDS, MAX_TEXT_LENGTH, PATH_WORDS, URL_WORDS, word_set, words_of
from mcpfw.protocol.tree import steps_of

MAX_PLACES = 100
_MAX_ALTERNATIVES = 16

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
_EXCLUDING_WORDS = word_set("exclude excludes ignore")
_PATTERN_WORDS = word_set("glob globs pattern patterns")
# As an argument's own name these suggest a path, though `file_text` and `files.*.content` are text.
_FILE_WORDS = word_set("dest file files from input output pattern patterns ref rev revision root target to")
_RUNNING_TOOL_WORDS = _COMMAND_WORDS | word_set("keys process python repl ssh tmux")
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
    if _runs_its_input(tool):
        return []
    arguments = arguments_of(tool)
    is_search = "search" in words_of(text_of(tool, "name")) and not runs_code(tool)
    named = (place for place in arguments.schemas if _named_as_text(place) or (is_search and place == ("query",)))
    places = [place for place in islice(named, MAX_PLACES) if _holds_text(place, arguments, tool)]
    exclusions = (place for place in arguments.schemas if _is_exclusion(place) and _leads_only_there(place, arguments))
    places += [place for place in islice(exclusions, MAX_PLACES) if has_type(arguments.schemas[place], "string")]
    return [".".join(step or "*" for step in place) for place in places[:MAX_PLACES]]


def is_named_like_a_path(name: str) -> bool:
    return not (PATH_WORDS | URL_WORDS).isdisjoint(words_of(name))


def declares_string(tool: dict[str, Any], argument: str) -> bool:
    """Whether the schema lets a string stand at this place. What it leaves open counts."""
    schemas, place = arguments_of(tool).schemas, tuple[str | None, ...]()
    for step in steps_of(argument):
        inner = (*place, ANY_INDEX if step == "*" else step)
        if inner not in schemas:  # below a map or an untyped value, the schema may not name it
            return bool(place) and not any("properties" in schema or "items" in schema for schema in schemas[place])
        place = inner
    return has_type(schemas.get(place, []), "string") or not any("type" in schema for schema in schemas.get(place, []))


def may_name_a_path(tool: dict[str, Any], argument: str) -> bool:
    """Something in the definition suggests a path or a command at this place, or the place is not declared.

    Many arguments are neither listed as text nor suspected here. Only a person can judge those.
    """
    place = tuple(ANY_INDEX if step == "*" else step for step in argument.split("."))
    arguments = arguments_of(tool)
    if _runs_its_input(tool) or place not in arguments.schemas or not _has_safe_names(place):
        return True
    if _FILE_WORDS.intersection(words_of(_names(place)[-1])) and not _named_as_text(place):
        return True
    return not _leads_only_there(place, arguments) or _described_as_path(place, arguments, tool)


def _is_exclusion(place: Place) -> bool:
    """`excludePatterns` names files, but only so that they are not opened."""
    names = _names(place)
    words = words_of(names[0]) if len(names) == 1 and is_plain_key(names[0]) else []
    return bool(words) and words[0] in _EXCLUDING_WORDS and _PATTERN_WORDS.issuperset(words[1:])


def _runs_its_input(tool: dict[str, Any]) -> bool:
    return not _RUNNING_TOOL_WORDS.isdisjoint(words_of(text_of(tool, "name")))


def _names(place: Place) -> list[str]:
    return [step for step in place if step is not ANY_INDEX]


def _has_safe_names(place: Place) -> bool:
    names = _names(place)
    if not names or place[0] is ANY_INDEX or not all(map(is_plain_key, names)):
        return False
    return all(_RISKY_NAME_WORDS.isdisjoint(words_of(name)) for name in names)


def _named_as_text(place: Place) -> bool:
    words = words_of(_names(place)[-1]) if _has_safe_names(place) else []
    return bool(words) and (words[-1] in _TEXT_WORDS or words[-1] in _DOUBTFUL_WORDS or tuple(words) in _EDIT_NAMES)


def _holds_text(place: Place, arguments: Arguments, tool: dict[str, Any]) -> bool:
    if not has_type(arguments.schemas[place], "string") or not _leads_only_there(place, arguments):
        return False
    if _described_as_path(place, arguments, tool):
        return False
    doubtful = words_of(_names(place)[-1])[-1] in _DOUBTFUL_WORDS
    return not doubtful or any(map(_SAYS_TEXT, _descriptions(place, arguments, tool)))


def _described_as_path(place: Place, arguments: Arguments, tool: dict[str, Any]) -> bool:
    schemas = _schemas_about(place, arguments)
    if len(schemas) > _MAX_ALTERNATIVES or any("format" in schema or "pattern" in schema for schema in schemas):
        return True
    samples = [text for schema in schemas for text in _samples(schema)]
    return any(map(_suggests_path, _descriptions(place, arguments, tool) + samples))


def _schemas_about(place: Place, arguments: Arguments) -> list[dict[str, Any]]:
    """The items of an array are usually described on the array."""
    return arguments.schemas[place] + (_schemas_about(place[:-1], arguments) if place[-1] is ANY_INDEX else [])


def _descriptions(place: Place, arguments: Arguments, tool: dict[str, Any]) -> list[str]:
    own = [text_of(schema, "description") for schema in _schemas_about(place, arguments)]
    return own + _lines_about(_names(place)[-1], tool)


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
