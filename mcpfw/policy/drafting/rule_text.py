"""The rules of a drafted policy. Each asks for approval, and that approval cannot be remembered."""

import itertools
from collections.abc import Collection, Iterable, Sequence

from mcpfw.policy.drafting.roles import Role
from mcpfw.policy.drafting.schemas import ANY_INDEX, Place, is_plain_key
from mcpfw.util.text import quoted

_PROMPT_RULE_ID = "prompt-with-url"
_MAX_ID_LENGTH = 60  # leaves room for a number
_MAX_PLACES = 32

# A guard would also hold each prompt that has no URL, on every server.
_PROMPT_RULE = f"""\
- id: {_PROMPT_RULE_ID}  # a server may fetch a prompt's URL, as it does a tool's
  methods: [prompts/get]
  when: >-
    args.exists(key, key.lowerAscii().matches("(url|uri|href|link)s?$") &&
    (flow.untrusted && flow.private || !isPublicUrl(args[key])))
  decision: require_approval
  remember: false"""


def rule_lines(roles: Sequence[tuple[str, Role]], server: str | None, taken_ids: Collection[str] = ()) -> list[str]:
    """The items of `rules` for one server. `roles` has each tool's glob and role."""
    urls = {pattern: role.urls for pattern, role in roles if role.urls}
    paths = {pattern: role.paths for pattern, role in roles if role.paths}
    rules = (
        ("private-hosts", "a URL on this machine or a private network always asks", urls, "!isPublicUrl"),
        (
            "autorun-files",
            "a write to a file that runs by itself, such as a git hook, always asks",
            paths,
            "isAutorunPath",
        ),
    )
    lines = []
    for name, note, places, test in rules:
        if places:
            lines += [
                f"- id: {_unused_id(f'{name}.{server}' if server else name, taken_ids)}  # {note}",
                f"  tools: [{', '.join(map(quoted, places))}]",
                *_when(itertools.chain.from_iterable(places.values()), test),
                "  decision: require_approval",
                "  remember: false",
            ]
    return lines


def prompt_rule_lines(taken_ids: Collection[str] = ()) -> list[str]:
    """One rule for all servers. It reads marks, so it needs a `flow` section."""
    return [] if _PROMPT_RULE_ID in taken_ids else _PROMPT_RULE.split("\n")


def _unused_id(wanted: str, taken: Collection[str]) -> str:
    numbered = (f"{wanted[:_MAX_ID_LENGTH]}.{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([wanted[:_MAX_ID_LENGTH]], numbered) if each not in taken)


def _when(places: Iterable[Place], test: str) -> list[str]:
    """No condition, so that every call asks, if one cannot be written for these places."""
    # The functions take a list of strings as it is.
    found = dict.fromkeys(place[:-1] if place[-1] is ANY_INDEX else place for place in places)
    if len(found) > _MAX_PLACES or not all(step is ANY_INDEX or is_plain_key(step) for at in found for step in at):
        return []
    *others, last = (_holds_at("args", place, test) for place in found)
    return ["  when: >-", *(f"    {condition} ||" for condition in others), f"    {last}"]


def _holds_at(value: str, place: Place, test: str) -> str:
    """CEL that is false, and no error, if the call has nothing at `place`."""
    if not place:
        return f"{test}({value})"
    if (key := place[0]) is ANY_INDEX:
        item = f"item{len(place)}"
        return f"type({value}) == list && {value}.exists({item}, {_holds_at(item, place[1:], test)})"
    is_map = "" if value == "args" else f"type({value}) == map && "
    inner = _holds_at(f'{value}["{key}"]', place[1:], test)
    return f'{is_map}"{key}" in {value} && {inner}'
