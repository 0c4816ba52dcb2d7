"""Which names announce a secret."""

import re
from functools import lru_cache

_NAMES = (
    "(?:access|refresh|auth|api|bearer|session)~tokens?",
    "(?:api|private|secret|secret~access)~keys?",
    "pass~(?:words?|wd|phrase)",
    "secret(?:~value|~string|~token)?",
    "authori[sz]ation",
)
# How a sensitive name ends. Both hyperscan and `re` read this, without regard to case.
SENSITIVE_NAME = f"(?:{'|'.join(_NAMES)})~[0-9]?~".replace("~", "[-_.: ]{0,2}")

_SENSITIVE = re.compile(SENSITIVE_NAME + r"\Z", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_HINTS_AT_PUBLIC = re.compile("pub|hashed|anon|site", re.IGNORECASE)
_PUBLIC = re.compile(
    r"\b(?:publishable|hashed)\b|\b(?:pub|anon|site) ?key\Z"
    r"|\A(?!.*(?:secret|private)).*\bpublic(?: .*)?(?:key|token)\Z"
)
_LONGEST = 96


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PAGING = _set(
    """page paging pagination next prev previous continuation continue cursor scroll seek marker offset start starting
    end before after forward backward sync delta resume resumption more"""
)
# A token with one of these words in its name marks a place, a request or an object. It opens no account.
_OTHER_TOKENS = _PAGING | _set(
    """progress csrf xsrf authenticity antiforgery client idempotency idempotence request creation lock change version
    etag concurrency consistency sequence correlation tracking trace task job upload cancel cancellation device fcm
    captcha recaptcha link key cache search query result card cart checkout order payment transaction transfer purchase
    file folder document doc node parent obj object pad eos bos unk sep cls mask"""
)
_OBJECTS_WITH_TOKENS = _set("upload cart checkout order card attachment")
# The same for the word that stands before `key`.
_OTHER_KEYS = _PAGING | _set(
    """cache idempotency idempotence partition sort primary foreign unique row range hash index lookup shard routing
    dedup dedupe deduplication group object bucket file path storage blob item entry record message event issue project
    gpg pgp host ssh verify verification kms socket lock meta query i image asset media cookie state data field
    this self node"""
)
# Replies have ids under all sorts of names that end in `key`. So in JSON the word before it must be one of these.
_SECRET_KEYS = _set(
    """access app application encryption signing master license licence admin auth service server subscription account
    shared write webhook hmac jwt aes integration developer role vendor provider mailgun mailchimp sendgrid postmark
    stripe twilio openai anthropic algolia datadog azure aws"""
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-_LONGEST:])]


def is_sensitive(name: str) -> bool:
    """Whether any value under `name` is a secret, however weak."""
    return _SENSITIVE.search(name[-32:]) is not None


def is_public(name: str) -> bool:
    """Whether `name` says that its value is meant to be seen, or is only a hash."""
    return _HINTS_AT_PUBLIC.search(name[-_LONGEST:]) is not None and bool(_PUBLIC.search(" ".join(words_of(name))))


def is_for_a_password(name: str) -> bool:
    """With no name, as in a URL, a value is taken for a password."""
    ending = name[-16:].lower()
    return not name or "pass" in ending or "pwd" in ending


def is_about_paging(name: str) -> bool:
    """In a variable such as `SYNC_SERVICE_TOKEN`, only the word before the last says what kind of token it is."""
    words = words_of(name)
    return not _PAGING.isdisjoint(words[-2:] if name.isupper() else words)


def has_a_token_as_id(parent: str) -> bool:
    """Whether the `token` of an object under the name `parent` is a place in a list, or the object's id."""
    return parent in _OBJECTS_WITH_TOKENS or is_about_paging(parent)


def may_hold_a_token(name: str, *, in_json: bool) -> bool:
    """Whether a random value under `name` is a secret, though the name is not a sensitive one."""
    ending = name[-8:].lower()
    if "token" not in ending and "key" not in ending and "pass" not in ending and "pwd" not in ending:
        return False
    return _may_hold_a_token(name[-_LONGEST:], in_json)


@lru_cache(maxsize=1024)
def _may_hold_a_token(name: str, in_json: bool) -> bool:
    *before, last = words_of(name) or [""]
    if is_public(name):
        return False
    if last == "token":
        return _OTHER_TOKENS.isdisjoint(before[-1:] if name.isupper() else before)
    if last != "key" or not before:
        return last in ("pass", "pwd")
    return before[-1] in _SECRET_KEYS if in_json and not name.isupper() else before[-1] not in _OTHER_KEYS
