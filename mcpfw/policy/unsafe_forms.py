"""Conditions that compare a path, a URL or a mail address as text, and what to write in their place."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from mcpfw.policy.cel_calls import Call, Calls, Source
from mcpfw.policy.folders import FullPath
from mcpfw.policy.patterns import snake_case
from mcpfw.protocol.urls import read_url

_TEXT_TESTS = ("startsWith", "endsWith", "contains", "matches")

# The last word of an argument's name tells a folder from a branch, and a host from a file.
_PATH_NAME = re.compile(r"(?:\w*path|file(?:name)?|file_name|dir|directory|directorie|folder|cwd|root)s?").fullmatch
_URL_NAME = re.compile(r"(?:url|uri|link|href|endpoint|origin|webhook)s?").fullmatch
_HOST_NAME = re.compile(r"(?:host|hostname|host_name|domain)s?").fullmatch
_MAIL_NAME = re.compile(r"to|cc|bcc|from|(?:e?mail|recipient|sender|attendee)s?|address(?:es)?").fullmatch
_OTHER_NAME = re.compile(
    r"(?:text|body|content|message|subject|title|description|comment|query|prompt|sql|command|cmd|ref)s?|branch(?:es)?"
).fullmatch

_DOMAIN = r"(?:[a-z0-9-]++\.)+[a-z][a-z0-9-]++"
_MAIL = re.compile(rf"([\w.+'-]*+)@({_DOMAIN})>?", re.IGNORECASE).fullmatch
_URL = re.compile(r"[a-z][a-z0-9+.-]*+://.", re.IGNORECASE).match
_HOST = re.compile(rf"(?://)?(\.?)({_DOMAIN}|localhost|\d+(?:\.\d+){{3}})(?::\d*+)?(?:/.*)?", re.IGNORECASE).fullmatch
# Endings that are rarely those of a file or a program.
_SURELY_A_HOST = re.compile(
    r"(?:.*\.(?:com|org|net|edu|gov|io|dev|ai|co|uk|de|eu|internal|local|corp|test|example|invalid)|localhost|[\d.]+)"
).fullmatch
_FILE_ENDING = re.compile(r".*\.(?:html?|json|ya?ml|xml|txt|md|pdf|php|js|ts|css|py|sh|gz|xz|bz2|zip|git)").fullmatch
_FROM_ROOT = re.compile(r"(?:/|\\\\|(?:~|\.\.?)[/\\])[^/\\]|[A-Za-z]:[/\\]").match
_FOLDER_NAME = re.compile(r"[\w-][/\\]|[/\\][\w-]+\Z").search

# A whole-string pattern of plain characters and small classes leaves no room for a second address, a host or a `..`.
_CLOSED = r"(?:\(\?i\))?\^(?:(?:[\w@/:-]|\\[./dw]|\[\.\]|\[(?:a-z|A-Z|0-9|\\[dw]|[{}])++-?\])[+*?]?)++\$"
_CLOSED_PATTERN = re.compile(_CLOSED.format("_")).fullmatch
_CLOSED_MAIL_PATTERN = re.compile(_CLOSED.format("_.+")).fullmatch
_PATTERN_PIECE = re.compile(r"\\([./\\-])|\[([./])\]|(\.[*+?]|\\.|\[[^\]]*+\]|\{[\d,]*+\}|[*+|^$])|\(\?\w*+[:)]|[()?]")
_CHOICE_OF_NAMES = re.compile(r"\((?:\?:)?({0})(?:\|{0})++\)".format(r"\w(?:[\w-]|\\\.|\[\.\])*+"))
_GAP = "\0"


def unsafe_forms(source: str) -> Iterator[str]:
    """A warning for each unsafe comparison in a valid condition."""
    calls = (call for call in Calls(source).found if call.name in _TEXT_TESTS)
    yield from dict.fromkeys(filter(None, map(_warning, calls)))


def _warning(call: Call) -> str | None:
    if call.receiver is None or (literal := call.literals[0]) is None:
        return None
    tests = _tests_in(literal) if call.name == "matches" else [(call.name, literal)]
    for method, text in tests:
        advice = None
        if call.receiver.source is Source.ARGUMENT:
            advice = _for_argument(call.receiver_text, call.receiver.name, method, text)
        elif call.receiver.source is Source.ADDRESS:
            advice = _for_address(call.receiver_text, method, text)
        elif call.receiver == (Source.URL_PART, "host"):
            advice = _for_host(call.receiver_text, method, text)
        if advice:
            return f"{call.receiver_text}.{call.name}({_quoted(literal)}) is unsafe: {advice}"
    return None


def _tests_in(pattern: str) -> list[tuple[str, str]]:
    """Each run of plain text in a regular expression, with the method that would test for it in the same place."""
    pattern = _CHOICE_OF_NAMES.sub(r"\1", pattern)  # the first stands for them all
    if (_CLOSED_MAIL_PATTERN if "@" in pattern else _CLOSED_PATTERN)(pattern):
        return []
    body = re.sub(r"\A\(\?\w++\)", "", pattern)
    # A group such as `(^|\.)` before a domain is a boundary, as a dot is.
    body = re.sub(r"\((?:\?:)?(?:\^\|(?:\\\.|\[\.\])\)|[^()|]*(?:\\\.|\[\.\])\)[*?])", r".*\\.", body)
    runs = _PATTERN_PIECE.sub(lambda piece: piece[1] or piece[2] or (_GAP if piece[3] else ""), body.strip("^$"))
    texts = runs.split(_GAP)
    methods = ["contains"] * len(texts)
    if body.startswith("^"):
        methods[0] = "startsWith"
    if body.endswith("$"):
        methods[-1] = "equals" if methods[-1] == "startsWith" else "endsWith"
    return [(method, text) for method, text in zip(methods, texts, strict=True) if text]


def _for_argument(value: str, name: str, method: str, text: str) -> str | None:
    word = snake_case(name).removesuffix("_name").rpartition("_")[2]
    unmistakable = _URL(text) or _MAIL(text) or (_FROM_ROOT(text) and text.endswith("/"))
    if _OTHER_NAME(word) and (method == "contains" or not unmistakable):
        return None
    if (mail := _MAIL(text)) and not _PATH_NAME(word):
        return _use_addresses(value, text.removesuffix(">").lower() if mail[1] else f"@{mail[2].lower()}")
    if _URL(text):
        return _use_url(value, text)
    if (host := _HOST(text)) and not _PATH_NAME(word):
        dot, domain = host[1], host[2].lower()
        if _MAIL_NAME(word):
            return _use_addresses(value, (dot or "@") + domain)
        if _SURELY_A_HOST(domain) or _HOST_NAME(word) or (_URL_NAME(word) and not _FILE_ENDING(domain)):
            url = f'url("https://" + {value})' if _HOST_NAME(word) else f"url({value})"
            test = f".endsWith({_quoted(dot + domain)})" if dot else f" == {_quoted(domain)}"
            return f"that text can stand in the URL of another host; use {url}.host{test}"
    if _URL_NAME(word):
        in_path = method == "contains" and text.startswith("/") and _FOLDER_NAME(text)
        return f"that text can stand anywhere in the URL; use url({value}).path" if in_path else None
    return _use_path_inside(value, text) if _is_folder(word, method, text) else None


def _is_folder(word: str, method: str, text: str) -> bool:
    if method in ("startsWith", "equals") and _FROM_ROOT(text):
        return True
    if not _FOLDER_NAME(text):
        return False
    return bool(_PATH_NAME(word) or (_FROM_ROOT(text) and text.endswith(("/", "\\"))))


def _use_path_inside(value: str, text: str) -> str:
    why = "a path can have that text and lead elsewhere, such as with .."
    with suppress(ValueError):
        FullPath(text)
        folder = text.rstrip("/\\") if len(text) > len("C:/") else text
        return f"{why}; use pathInside({value}, {_quoted(folder)})"
    return f"{why}; use pathInside({value}, FOLDER, BASE), with the full paths of the folder and of the server's base"


def _use_addresses(value: str, ending: str) -> str:
    test = f"a.endsWith({_quoted(ending)})" if ending.startswith(("@", ".")) else f"a == {_quoted(ending)}"
    return f"the text can hold several recipients; use addresses({value}).all(a, {test})"


def _use_url(value: str, text: str) -> str:
    why = "a URL can have that text and lead to another host or path"
    try:
        url = read_url(text)
    except ValueError:
        return f"{why}; compare url({value}).host and url({value}).path"
    if url.scheme == "file":
        return f"{why}; use pathInside(url({value}).path, {_quoted(url.path.rstrip('/') or '/')})"
    tests = [f"url({value}).scheme == {_quoted(url.scheme)}", f"url({value}).host == {_quoted(url.host)}"]
    if f":{url.port}" in text:
        tests.append(f'url({value}).port == "{url.port}"')
    if url.path != "/":
        tests.append(f"url({value}).path.startsWith({_quoted(url.path)})")
    return f"{why}; use {' && '.join(tests)}"


def _for_host(value: str, method: str, text: str) -> str | None:
    host = _HOST(text)
    if not host or method == "equals" or (method == "endsWith" and host[1]):
        return None
    domain = host[2].lower()
    return (
        "another host can have that text in its name; "
        f"use {value} == {_quoted(domain)} || {value}.endsWith({_quoted('.' + domain)})"
    )


def _for_address(value: str, method: str, text: str) -> str | None:
    if method == "equals" or (method == "endsWith" and ("@" in text or text.startswith("."))):
        return None
    if not (found := _MAIL(text) or _HOST(text)):
        return None
    return f"another domain can have that text in its name; use {value}.endsWith({_quoted('@' + found[2].lower())})"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
