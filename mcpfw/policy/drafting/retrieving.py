"""Tools that only retrieve a URL. Behind a guard, they need no approval."""

from typing import Any

from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.claims import admits_to_writing, claims_to_read, may_admit_to_writing
from mcpfw.policy.drafting.names import Evidence, evidence_in
from mcpfw.policy.drafting.powers import (
    Argument,
    arguments_in,
    changing_argument,
    is_address,
    runs_code,
    runs_program,
)
from mcpfw.policy.drafting.schemas import arguments_of, has_type, is_plain_key

_PAGE_WORDS = words.word_set("content html http json markdown page text txt url urls web webpage")
_RETRIEVING_VERBS = words.word_set("fetch scrape")


def retrieved_urls(tool: dict[str, Any]) -> list[Argument]:
    """The arguments that hold the URLs, if the tool does nothing but retrieve them."""
    urls = [argument for argument in arguments_in(tool) if _is_url(argument)]
    if not urls or not _is_named_as_a_read(tool) or not _takes_no_other_text(tool, urls):
        return []
    may_write = admits_to_writing(tool) or may_admit_to_writing(tool) or changing_argument(tool)
    return [] if may_write or runs_code(tool) or runs_program(tool) else urls


def _is_url(argument: Argument) -> bool:
    is_named = argument.name[-1] in words.URL_WORDS or argument.name == ["link"]
    return is_named and argument.may_be_string and is_address(argument) and all(map(is_plain_key, argument.keys))


def _is_named_as_a_read(tool: dict[str, Any]) -> bool:
    rest = [word for word in words.words_of(tool["name"]) if word not in _PAGE_WORDS]
    if tool["name"].isascii() and len(rest) == 1 and rest[0] in _RETRIEVING_VERBS:
        return True
    evidence = evidence_in(tool["name"])
    return evidence is Evidence.VERB or (evidence is Evidence.WEAK and claims_to_read(tool))


def _takes_no_other_text(tool: dict[str, Any], urls: list[Argument]) -> bool:
    """A header or a body could carry data out, even with an ordinary link."""
    found = arguments_of(tool)
    schemas = [schema for listed in found.schemas.values() for schema in listed]
    if found.unclear or any(schema.get("additionalProperties") or "patternProperties" in schema for schema in schemas):
        return False
    arguments = {argument.place: argument for argument in arguments_in(tool)}
    parents, url_places = {place[:-1] for place in found.schemas}, {url.place for url in urls}
    for place in found.schemas.keys() - {()}:
        if (argument := arguments.get(place)) is None:
            return False
        if place not in parents and (has_type(argument.schemas, "object") or has_type(argument.schemas, "array")):
            return False
        if place not in url_places and _takes_free_text(argument):
            return False
    return True


def _takes_free_text(argument: Argument) -> bool:
    free = [schema for schema in argument.schemas if "enum" not in schema and "const" not in schema]
    return argument._replace(schemas=free).may_be_string
