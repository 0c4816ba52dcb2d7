"""What a caller can make a tool do through its arguments, whatever the tool is called."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.names import Evidence, evidence_in
from mcpfw.policy.drafting.schemas import ANY_INDEX, Place, arguments_of, has_type, list_of, text_of
from mcpfw.policy.drafting.words import word_set, words_of

_CODE_ARGUMENTS = words.CODE_WORDS | word_set("args argv cmd command commands exec statement statements stmt")
_PROGRAM_ARGUMENTS = word_set("argv cmd command commands exec javascript js script")
_PROGRAM_WORDS = word_set("bash cmd command commands eval evaluate exec powershell repl shell ssh terminal zsh")
_QUERY_LANGUAGE = re.compile(r"\b(?:\w*sql\w*|cypher|graphql|gremlin|sparql)\b", re.IGNORECASE).search

# Before "url", these make it an address to call. Other words usually make it the name of an item: `issue_url`.
_ADDRESS_WORDS = word_set("api base callback endpoint host page proxy remote server source target web webhook")

_PATH_OR_URL = re.compile(r"\b(?:(?:path|file) or (?:an? )?url|url or (?:a )?(?:local|path|file))\b", re.I).search
_URL_FORMATS = ("iri", "uri", "url")

_MAX_CHOICES = 100
_LONGEST_VERB = 16
_OUTPUT_WORDS = word_set("dest destination download export out output save")
_SAVES = re.compile(r"\b(?:sav(?:e[ds]?|ing)|writ(?:e|es|ten)|(?:download|export|store)(?:ed|d)? to)\b", re.I).search
_ACTION_ARGUMENTS = word_set("action op operation subcommand verb")
_CHANGING_SWITCHES = word_set(
    "ack acknowledge apply clear consume create delete fix install mark overwrite persist purge reset save send write"
)
# These count only as a whole name: `remove` changes something, but `remove_images` shapes the answer.
_CHANGING_ALONE = word_set("archive cancel close commit destroy drop kill merge move pop prune push remove update")
_DOWNLOADS = re.compile(r"\W*(?:download|export)s?\b", re.IGNORECASE).match


class Argument(NamedTuple):
    place: Place
    name: list[str]  # its words
    schemas: list[dict[str, Any]]
    required: bool
    nested: bool

    @property
    def description(self) -> str:
        return " ".join(text_of(schema, "description") for schema in self.schemas[:10])

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(step for step in self.place if step is not ANY_INDEX)

    @property
    def may_be_string(self) -> bool:
        """A schema that says nothing of its type lets a string stand here."""
        shaping = ("type", "properties", "items", "$ref", "anyOf", "oneOf", "allOf")
        return has_type(self.schemas, "string") or any(schema.keys().isdisjoint(shaping) for schema in self.schemas)

    @property
    def is_switch(self) -> bool:
        return has_type(self.schemas, "boolean") and not has_type(self.schemas, "string")


def runs_code(tool: dict[str, Any]) -> bool:
    """The caller supplies a script or a database query. The firewall cannot tell whether that one writes."""
    name = words_of(tool["name"])
    if words.CODE_WORDS.intersection(name) or name[-1:] == ["query"]:
        return True
    if "query" in name and ("db" in name or "database" in name):
        return True
    for argument in arguments_in(tool):
        if argument.nested or argument.is_switch:
            continue
        if argument.name[-1] in _CODE_ARGUMENTS or argument.name in (["code"], ["function"]):
            return True
        if argument.name[-1] in ("query", "q") and _QUERY_LANGUAGE(
            f"{argument.description} {text_of(tool, 'description')}"
        ):
            return True
    return False


def runs_program(tool: dict[str, Any]) -> bool:
    """The caller supplies a command or a script. Unlike a database query, that can reach any host."""
    if _PROGRAM_WORDS.intersection(words_of(tool["name"])) and evidence_in(tool["name"]) is Evidence.NONE:
        return True
    return any(
        argument.name[-1] in _PROGRAM_ARGUMENTS or argument.name in (["code"], ["function"])
        for argument in arguments_in(tool)
        if not (argument.nested or argument.is_switch)
    )


def fetches_url(tool: dict[str, Any]) -> bool:
    """The caller chooses an address for the tool to visit, so a call can carry data out."""
    name = words_of(tool["name"])
    if name == ["fetch"] or name[1:] == ["url"]:
        return True
    if words.VISITING_VERBS.intersection(name) and words.READING_VERBS.isdisjoint(name) and name[-1] != "status":
        return True
    return any(map(is_address, arguments_in(tool)))


def changing_argument(tool: dict[str, Any]) -> str | None:
    """What an argument can make the tool change, in a few words."""
    downloads = _DOWNLOADS(text_of(tool, "description"))
    for argument in arguments_in(tool):
        if _is_output_file(argument) or (downloads and argument.name[-1] in words.PATH_WORDS):
            return "can save to a file"
        if _switches_change(argument) or (not argument.nested and _chooses_change(argument)):
            return "can make it change things"
    return None


def takes_new_value(tool: dict[str, Any]) -> bool:
    """`user_status` with an argument `status` may set it, and `session_log` with `message` may add to it."""
    values = words.REPORTS.intersection(words_of(tool["name"])) | word_set("body content data entry message text value")
    return any(argument.name[-1] in values for argument in arguments_in(tool))


def arguments_in(tool: dict[str, Any]) -> Iterator[Argument]:
    schemas = arguments_of(tool).schemas
    # Some servers wrap all their arguments in one object, such as `params`.
    top = [place for place in schemas if len(place) == 1]
    parents: list[Place] = [(), *top] if len(top) == 1 else [()]
    required = {
        (*parent, key)
        for parent in parents
        for schema in schemas.get(parent, ())
        for key in list_of(schema, "required")
        if isinstance(key, str)
    }
    for place, found in schemas.items():
        keys = tuple(step for step in place if step is not ANY_INDEX)
        if keys and (name := words_of(keys[-1])):
            yield Argument(place, name, found, keys in required, nested=keys[:-1] not in parents)


def is_address(argument: Argument) -> bool:
    *before, last = argument.name
    if argument.is_switch:
        return argument.name == ["is", "url"]  # it makes another argument a URL
    if not argument.nested and _PATH_OR_URL(argument.description):
        return True
    if last in words.URL_WORDS or any(schema.get("format") in _URL_FORMATS for schema in argument.schemas):
        return argument.required or not before or not _ADDRESS_WORDS.isdisjoint(before)
    return not argument.nested and argument.name in (["endpoint"], ["host"], ["link"], ["website"])


def _is_output_file(argument: Argument) -> bool:
    if argument.name in (["save", "to"], ["save", "as"]):
        return True
    if argument.name[-1] not in words.PATH_WORDS and "file" not in argument.name:
        return False
    return not _OUTPUT_WORDS.isdisjoint(argument.name) or bool(_SAVES(argument.description))


def _chooses_change(argument: Argument) -> bool:
    key = "".join(argument.name)
    if key not in _ACTION_ARGUMENTS and key not in ("method", "httpmethod", "requestmethod", "mode"):
        return False
    listed = (choice for schema in argument.schemas for choice in list_of(schema, "enum"))
    choices = list(islice(listed, _MAX_CHOICES))
    choices += [schema["const"] for schema in argument.schemas if "const" in schema]
    if len(choices) >= _MAX_CHOICES:
        return True
    if not choices:
        return key != "mode" and has_type(argument.schemas, "string")
    verbs = {word for choice in choices if isinstance(choice, str) for word in words_of(choice[:_LONGEST_VERB])[:1]}
    return not (verbs.isdisjoint(words.CHANGING_VERBS) and verbs.isdisjoint(words.CHANGING_VERBS_OR_NOUNS))


def _switches_change(argument: Argument) -> bool:
    verb = argument.name[-1] if argument.name[0] == "auto" else argument.name[0]
    is_alone = len(argument.name) == 1 and verb in _CHANGING_ALONE
    return (verb in _CHANGING_SWITCHES or is_alone) and argument.is_switch
