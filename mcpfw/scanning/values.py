"""Which values under a sensitive name are a secret."""

import re
from collections.abc import Iterable
from functools import lru_cache

from mcpfw.scanning.labels import is_label
from mcpfw.scanning.names import is_for_a_password, is_public, words_of
from mcpfw.scanning.public import is_authorization_id, is_id_or_digest, is_publishable, is_uuid
from mcpfw.scanning.randomness import LONGEST_JUDGED, is_random, looks_generated

_PLACEHOLDER = re.compile(
    r"""(?:(?:bearer|basic|token)(?:\ +|\Z))?
    (?: [\W_]*+ | x+ | [\w-]{0,12}(?:[*•]{3,}+|\.{3,}+|…)\w{0,4}                 # empty, masked or cut short
      | [\w-]{0,12}x{8,}+ | [a-z_-]{0,12}[_-]x{3,}+ | [\w/+]{0,32}(?-i:EXAMPLE(?:KEY)?)
      | \$\{(?:.*\}|\w*) | \$\(.*\) | (?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+) | %\w+% | %(?:\(\w+\))?s
      | \{\{.*\}\} | \{[\w.]+\} | <[^<>]*> | \[(?:redacted:)?[a-z\ _-]+\]           # to be filled in
      | &lt;[a-z\ _-]+&gt;
      | [\W_]*+(?:redacted|hidden|masked|removed|omitted|filtered|placeholder)[\W_]*+
      | null|none|nil|undefined|true|false|yes|no|n/a|unset|not\ set|required|optional|enabled|disabled
      | str|string|text|number|integer|boolean|object
      | (?:your|insert|enter|replace)[-_\ ][a-z_\ -]+(?:64)?
      | (?:[a-z]{1,8}_)?(?:your|some)[a-z]{0,12}(?:token|secret|key|password)(?:1234\d*)?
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
    r"""[a-z]{1,3} | \d{1,2} | (?:[a-z]\d?[a-z]{0,11}[_-]){0,5}(?:token|secret|key|password) | Basic\ [^A-Za-z0-9+/].*
    | (?:test|tok|wrong|invalid|fake|dummy)(?:[_-][a-z]{1,12}){1,6}""",
    re.VERBOSE,
)
_STUB_IN_CODE = re.compile(r"(?:[a-z]+[_-])*(?:value|pass)|(?:bad|wrong|invalid|incorrect)(?:[_-]?[A-Za-z]+)?")
# Words, one of which says that the value was scrubbed or made up. A year or a sign would make it a weak password.
_MARK = re.compile(
    r"removed|redacted|scrubbed|saniti[sz]ed|censored|obfuscated|masked|filtered|omitted|stripped|example|placeholder"
    r"|fake|dummy|(?<![a-z])(?:sample|mock|hidden|todo)(?![a-z])|change.?me|replace.?me|not.?(?:a.?)?real|goes.?here",
    re.IGNORECASE,
)
# People put these in passwords too, as in `hidden-dragon`. They mark a value only beside a word for what it stands for.
_EVERYDAY_MARK = re.compile(r"removed|censored|masked|filtered|stripped|fake|sample|mock|hidden|todo", re.IGNORECASE)
_SUBJECT = re.compile(r"token|secret|key|pass|pwd|hash|value|auth|cred|api|jwt|bearer|client|test", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"[\[<(*_]*+(?:[A-Za-z]++\d{0,3}+[-_. /:]*+)++(?:\d{1,3}|12345\d*+)?[\]>)*=]*+")
_RUN_OF_ONE = re.compile(r"([A-Za-z0])\1{7,}|([xXYZ#*])\2{3,}|(\d)\3{15,}")
_CUT_SHORT = re.compile(r"(?:Bearer )?eyJ[\w-]*+(?:\.[\w-]++)?(?:\.{3}|…)|[\w-]{0,12}(?:\.{3}[\w-]{0,12}+){2,}")
_LOCATION = re.compile(
    r"[a-z][a-z0-9+]{1,15}://[^\s@]*|arn:\S+|vault:\S+|~?\.{0,2}/[\w.-]+/\S*|projects/\S+/secrets/\S+"
)
_IDENTIFIER = re.compile(r"_*+(?:[A-Za-z]++\d{0,2}+[-_./]?)++\d{0,2}")
# What the name of a stored secret, or of an entry in one, ends with.
_NOUNS = frozenset(
    """url uri dsn host hostname endpoint port user username login email name id key keys token password credentials
    creds cert certs certificate crt tls ca pem json yaml config connection string auth""".split()  # noqa: SIM905
)
_REFERRING = frozenset(("existing", "pull", "tls", "ref"))


def is_placeholder(value: str) -> bool:
    if len(value) > LONGEST_JUDGED:
        return False
    value = value.strip()
    if _PLACEHOLDER.fullmatch(value):
        return not is_disguised(value)
    if _is_marked(value) and _PLAIN_WORDS.fullmatch(value):
        return not is_random(_MARK.sub(" ", value), 10) and not is_disguised(value)
    rest = _RUN_OF_ONE.sub(" ", value)
    if 2 * len(rest) < len(value) or "####" in value:
        return not is_random(rest, 8)
    return _CUT_SHORT.fullmatch(value) is not None


def _is_marked(value: str) -> bool:
    marks = _MARK.findall(value)
    if marks and all(map(_EVERYDAY_MARK.fullmatch, marks)):
        return value == marks[0] or _SUBJECT.search(value) is not None
    return bool(marks)


def is_stub(value: object) -> bool:
    return isinstance(value, str) and len(value) <= 64 and _STUB.fullmatch(value) is not None


def is_stub_in_code(value: object) -> bool:
    return is_stub(value) or (isinstance(value, str) and len(value) <= 64 and bool(_STUB_IN_CODE.fullmatch(value)))


def is_disguised(value: str) -> bool:
    """Whether a long random value remains once the marks of an example are out, so that adding one hides nothing."""
    rest, markers = _MARKER.subn("", value[:LONGEST_JUDGED])
    if not markers or len(rest) < 16 or _REFERENCE.match(value) or _PUBLISHED.fullmatch(value):
        return False
    return sum(len(run) for run in re.findall(r"[A-Za-z0-9]+", rest) if not _WORDS.fullmatch(run)) >= 14


def is_literal(value: str, name: str = "") -> bool:
    """Whether a value in a configuration line or a URL is the secret itself."""
    if is_stand_in(value) or is_stub(value) or _is_harmless(value, name):
        return False
    # Translations are not kept in URLs or in variables of the environment.
    is_never_a_caption = (not name or name.isupper()) and " " not in value
    return is_never_a_caption or not is_label(value, name)


def is_stand_in(value: str) -> bool:
    return len(value) <= LONGEST_JUDGED and _STAND_IN.fullmatch(value) is not None and not is_disguised(value)


def is_token(value: str, *, in_json: bool = False, least: int = 14) -> bool:
    """Whether `value` is random enough to be a secret where the name, or the place, leaves a doubt."""
    start = value[:LONGEST_JUDGED]
    if " " in start or "..." in start or "${" in start or (in_json and is_uuid(start)):
        return False
    return is_random(start, least) and not is_id_or_digest(start) and is_literal(value)


def is_secret(leaf: object, members: Iterable[str] = (), name: str = "") -> bool:
    """Whether `leaf` is a secret, given that these nested `members` lead to it from the sensitive `name`."""
    if type(leaf) is int and leaf >= 1000:
        leaf = str(leaf)
    if not isinstance(leaf, str) or _is_harmless(leaf, name[-96:]) or is_label(leaf, name[-96:]):
        return False
    names = [member[-64:] for member in members]
    if any(map(_is_descriptive, names)):
        return False
    return not names or _VALUE_MEMBER.fullmatch(names[-1]) is not None or looks_generated(leaf)


def _is_harmless(value: str, name: str) -> bool:
    if is_placeholder(value) or is_public(name):
        return True
    if len(value) > 2 * LONGEST_JUDGED:
        return False
    if _LOCATION.fullmatch(value):
        return not is_random(value)
    if is_publishable(value) and not (name and is_for_a_password(name)):
        return True
    return is_authorization_id(value, name) or _is_a_name(value, name)


def _is_a_name(value: str, name: str) -> bool:
    """Whether `value` repeats its own name, or names the place where the secret is kept."""
    if not name or len(value) > 64 or not _IDENTIFIER.fullmatch(value):
        return False
    words, own = words_of(value), words_of(name)
    if not value[-1].isdigit() and "".join(words) in ("".join(own), "".join(own[-2:])):
        return True
    if own[-1:] in (["token"], ["key"]) and "".join(own[-2:]) in "".join(words) and not is_random(value, 8):
        return True  # such as `my_access_token`. No issuer makes these
    if "secret" not in own and own[-1:] != ["key"]:
        return False
    # In Kubernetes, `secretKey` names an entry. Elsewhere its value is a generated key, with no words in it.
    is_reference = not _REFERRING.isdisjoint(own) or (name == "secretKey" and not value.isalnum())
    return (is_reference or (words[-1] in _NOUNS and not value[-1].isdigit())) and not is_random(value, 10)


@lru_cache(maxsize=1024)
def _is_descriptive(name: str) -> bool:
    return _DESCRIPTIVE_MEMBER.fullmatch(name) is not None
