"""Whether a tool sends data, and which of its arguments say where to."""

import re
from typing import Any

from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.names import Evidence, evidence_in
from mcpfw.policy.drafting.powers import Argument, arguments_in, fetches_url, is_address, runs_program
from mcpfw.policy.drafting.schemas import arguments_of, has_type, is_plain_key
from mcpfw.policy.drafting.words import word_set, words_of

_SENDING_VERBS = word_set(
    "broadcast dm forward invite notify pay post publish push reply respond send share submit transfer tweet upload"
)
_CREATING_VERBS = word_set("add book create new schedule write")
_MESSAGES = word_set("comment email event gist issue mail meeting message request review sms ticket webhook")
_DESTROYING_VERBS = word_set(
    "archive cancel clear delete destroy drop erase kill purge remove revoke terminate trash truncate wipe"
)

_CONVERSATIONS = word_set("channel channels chat conversation room")
_RECIPIENTS = _CONVERSATIONS | word_set(
    """
    address addresses attendee attendees destination email emails guest guests iban invitee invitees member members
    participant participants payee phone receiver receivers recipient recipients to user users
    """
)
_COPIES = word_set("bcc cc")
_FORMS = word_set("id ids list name names number numbers")  # as in `channel_id`
_SENDERS = word_set("from sender")
_NAMES_RECIPIENTS = re.compile(r"\brecipient|\be-?mail address|\bphone number", re.IGNORECASE).search
_TEXTS = word_set("body content html message subject text title")


def how_it_sends(tool: dict[str, Any]) -> str | None:
    """What shows that it sends, if anything does."""
    name = words_of(tool["name"])
    if runs_program(tool):
        return "it runs a command or code, which can send anything"
    if fetches_url(tool):
        return "it visits an address that the caller chooses"
    posts = _CREATING_VERBS.intersection(name) and any(word.removesuffix("s") in _MESSAGES for word in name)
    if (posts or _SENDING_VERBS.intersection(name)) and evidence_in(tool["name"]) is Evidence.NONE:
        return "it sends data to others"
    return None


def only_posts(tool: dict[str, Any]) -> bool:
    """It makes a new message, as `send_email` does. Its reply is a receipt, and has no outsider's text."""
    *_, verb, thing = "", "", *words_of(tool["name"])
    is_named_so = verb in ("create", "post", "send") and thing in _MESSAGES - {"request", "webhook"}
    return is_named_so and not (runs_program(tool) or fetches_url(tool))


def destroys(tool: dict[str, Any]) -> bool:
    return not _DESTROYING_VERBS.isdisjoint(words_of(tool["name"]))


def destination_keys(tool: dict[str, Any]) -> list[str]:
    """For a guard's `to`. Empty unless these arguments seem to name everyone who would get the data."""
    name = set(words_of(tool["name"]))
    if not how_it_sends(tool) or runs_program(tool) or destroys(tool) or arguments_of(tool).unclear:
        return []
    found = [argument for argument in arguments_in(tool) if _is_destination(argument)]
    if not all(is_plain_key(key) for argument in found for key in argument.keys):
        return []
    if not any(_is_main_destination(argument, name) for argument in found):
        return []
    keys = dict.fromkeys(argument.keys for argument in found)
    outer = {inner[:length] for inner in keys for length in range(len(inner))}
    return [".".join(each) for each in keys if each not in outer]  # `attendees.email`, and not `attendees` too


def _is_destination(argument: Argument) -> bool:
    if not argument.may_be_string and not any(
        has_type(argument.schemas, kind) for kind in ("integer", "array", "object")
    ):
        return False
    if _SENDERS.intersection(argument.name) or argument.name[:2] == ["in", "reply"]:
        return False
    if _subject(argument) in _RECIPIENTS or _COPIES.intersection(argument.name) or argument.name[0] == "to":
        return True
    if not argument.may_be_string or argument.name[-1] in _TEXTS:
        return False
    is_formatted = any(schema.get("format") in ("email", "idn-email") for schema in argument.schemas)
    return is_formatted or is_address(argument) or bool(_NAMES_RECIPIENTS(argument.description))


def _is_main_destination(argument: Argument, tool_name: set[str]) -> bool:
    """A reply or an update also reaches people whom no argument names, and so does a call with only a `cc`."""
    if _subject(argument) in _CONVERSATIONS:
        return True
    if tool_name & {"reply", "respond"} or tool_name & (words.CHANGING_VERBS - _SENDING_VERBS - _CREATING_VERBS):
        return False
    if argument.name[-1] in words.URL_WORDS:
        return len(argument.name) == 1 or argument.required
    if tool_name & {"comment", "gist", "issue", "request", "review", "ticket"}:  # all who can see it get it
        return False
    said = words_of(" ".join(argument.keys))
    is_named = _subject(argument) in _RECIPIENTS - {"user", "users"} or argument.name[0] == "to"
    return is_named and _COPIES.isdisjoint(said) and "reply" not in said


def _subject(argument: Argument) -> str:
    return next((word for word in reversed(argument.name) if word not in _FORMS), "")
