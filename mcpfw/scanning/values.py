"""Which names announce a secret, and which values under them are one."""

import re
from collections.abc import Iterable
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

_SENSITIVE_KEY = re.compile(SENSITIVE_NAME + r"\Z", re.IGNORECASE)
_MENTION = re.compile(r"pass ?(?:word|phrase)|secret|token|\bkey|authori[sz]", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"""(?:(?:bearer|basic|token)(?:\ +|\Z))?
    (?: [\W_]*+ | x+ | [\w-]{0,12}(?:[*•]{3,}+|\.{3}|…)\w{0,4}                   # empty, masked or cut short
      | [\w-]{0,12}x{8,}+ | [\w/+]{0,32}(?-i:EXAMPLE(?:KEY)?)
      | \$\{(?:.*\}|\w*) | \$\(.*\) | (?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+) | %\w+% | %(?:\(\w+\))?s
      | \{\{.*\}\} | \{[\w.]+\} | <[^<>]*> | \[(?:redacted:)?[a-z\ _-]+\]           # to be filled in
      | [\W_]*+(?:redacted|hidden|masked|removed|omitted|filtered|placeholder)[\W_]*+
      | null|none|nil|undefined|true|false|yes|no|n/a|unset|not\ set|required|optional|enabled|disabled
      | str|string|text|number|integer|boolean|object
      | (?:your|insert|enter|replace)[-_\ ][a-z_\ -]+
      | (?-i:(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD))                          # the name of a variable
      | (?:[~^]|[<>]=?)\d+(?:\.[\dx]+){1,2} | \d{1,3}\.\d{1,3}\.\d{1,3}          # a dependency's version
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_VALUE_MEMBER = re.compile(r"values?|data|raw|plain(?:.?text)?|token|key|current|previous|old|new", re.IGNORECASE)
# JSON Schema's keywords, and what describes a secret without being it.
_DESCRIPTIVE_MEMBER = re.compile(
    r"""\$.*|properties|items|(?:any|one|all)of|enum|const|default|examples?|pattern|format|required|schema
    |.*(?:type|title|description|name|label|id|ref|version|ur[il]|path|file|arn|date|time|hash|scopes?|dependencies)
    |.*(?:_at|(?-i:At))|created|updated|expires|resolved|integrity|license|algorithm|fingerprint|prefix|engines""",
    re.IGNORECASE | re.VERBOSE,
)
# Where a secret is kept, how it is sealed, or what a manual writes in its place.
_STAND_IN = re.compile(
    r"""(?:\$[{(A-Z_]|[{<]|%[(s]|\#\{|~?\.{0,2}/[\w.-]+/|\.{1,2}/|[a-z]+://|arn:|vault:|ENC[\[(]).*
    | [\w./-]+\.(?:pem|key|txt|json|p12)
    | (?i: .*(?:example|placeholder|change.?(?:me|it|this)|x{5}|\.{3}|\*{3}).{0,12} | .*[_-](?:here|123456\d*) | your.*
         | (?:(?:my|the|a|some|top|super|test|dummy|fake|sample|new|old|db|user|api|access|client|secret)[_\ -]?)*
           (?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|value|test|dummy|fake|sample|user(?:name)?)
         | foo|bar|baz|foobar|abc123|admin|root|guest|postgres|mysql|default )""",
    re.VERBOSE,
)
_MARKER = re.compile(
    r"example(?:key)?|placeholder|change.?(?:me|it|this)|x{5,}|\.{3}|\*{3}|[_-](?:here|123456\d*)\Z|\Ayour"
    r"|\A<|\.(?:pem|key|txt|json|p12)\Z",
    re.IGNORECASE,
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,}+|[A-Z]{3,}+)*+\d*")
# How AWS's manuals print a secret key: 40 characters with the marker, so a real one with it added is longer.
_PUBLISHED = re.compile(r"[A-Za-z0-9+/]{30}EXAMPLEKEY")
_REFERENCE = re.compile(r"[$%#]?[{(\[]|<.*>|\$[A-Z_]+\Z|~?\.{0,2}/[\w.-]+/|[a-z]+://|arn:|vault:|ENC[\[(]")
# What tests put in a secret's place: a few letters, or words that say what it is.
_STUB = re.compile(
    r"""[a-z]{1,3} | (?:[a-z]\d?[a-z]{0,11}[_-]){0,5}(?:token|secret|key|password) | Basic\ [^A-Za-z0-9+/].*
    | (?:test|tok|wrong|invalid|fake|dummy)(?:[_-][a-z]{1,12}){1,6}""",
    re.VERBOSE,
)
_DIGIT_BY_LETTER = re.compile(r"[0-9][A-Za-z]|[A-Za-z][0-9]")
_INNER_CAPITAL = re.compile(r"[a-z][A-Z]")
_LONGEST_JUDGED = 256


def is_sensitive(name: str) -> bool:
    return _SENSITIVE_KEY.search(name[-32:]) is not None


def is_placeholder(value: str) -> bool:
    return len(value) <= _LONGEST_JUDGED and bool(_PLACEHOLDER.fullmatch(value.strip())) and not is_disguised(value)


def is_stub(value: object) -> bool:
    return isinstance(value, str) and len(value) <= 64 and _STUB.fullmatch(value) is not None


def is_disguised(value: str) -> bool:
    """Whether a long random value remains once the marks of an example are out, so that adding one hides nothing."""
    rest, markers = _MARKER.subn("", value[:_LONGEST_JUDGED])
    if not markers or len(rest) < 16 or _REFERENCE.match(value) or _PUBLISHED.fullmatch(value):
        return False
    return sum(len(run) for run in re.findall(r"[A-Za-z0-9]+", rest) if not _WORDS.fullmatch(run)) >= 14


def is_literal(value: str) -> bool:
    """Whether a value in a configuration line or a URL is the secret itself."""
    stands_in = len(value) <= _LONGEST_JUDGED and _STAND_IN.fullmatch(value) and not is_disguised(value)
    return not (stands_in or is_placeholder(value) or is_stub(value) or _is_label(value))


def looks_generated(value: str) -> bool:
    """One word that mixes letters with digits, or changes case more often than a name does."""
    word = value[:_LONGEST_JUDGED]
    if len(word) < 8 or " " in word or "://" in word:
        return False
    if _DIGIT_BY_LETTER.search(word):
        return True
    return len(_INNER_CAPITAL.findall(word)) * 7 > max(len(word), 20)


def is_secret(leaf: object, members: Iterable[str] = ()) -> bool:
    """Whether `leaf` is a secret, given that these nested `members` lead to it from a sensitive name."""
    if type(leaf) is int and leaf >= 1000:
        leaf = str(leaf)
    if not isinstance(leaf, str) or is_placeholder(leaf) or _is_label(leaf):
        return False
    names = [name[-64:] for name in members]
    if any(map(_is_descriptive, names)):
        return False
    return not names or _VALUE_MEMBER.fullmatch(names[-1]) is not None or looks_generated(leaf)


@lru_cache(maxsize=1024)
def _is_descriptive(name: str) -> bool:
    return _DESCRIPTIVE_MEMBER.fullmatch(name) is not None


def _is_label(value: str) -> bool:
    """A form's caption or a sentence about the secret."""
    if len(value) > _LONGEST_JUDGED:
        return False
    words = value.split()
    if len(words) == 1:
        return value.istitle() and _SENSITIVE_KEY.match(value) is not None and not value[-1].isdigit()
    return len(words) > 1 and _MENTION.search(value) is not None and not any(map(looks_generated, words))
