"""The credential formats. Each has samples that must and must not match in bench/credential_samples."""

import base64
import re

from mcpfw.scanning.assignments import Assignment
from mcpfw.scanning.detectors import Detector, TokenFormat
from mcpfw.scanning.extents import WHOLE, WHOLE_WORD, followed_by
from mcpfw.scanning.key_endings import KeyEnding
from mcpfw.scanning.kubernetes import SecretInJson, SecretInYaml
from mcpfw.scanning.links import OutsideSignedLinks
from mcpfw.scanning.literals import BareToken, QuotedToken
from mcpfw.scanning.members import NamedValue
from mcpfw.scanning.providers import PROVIDERS
from mcpfw.scanning.public import is_publishable
from mcpfw.scanning.randomness import looks_generated
from mcpfw.scanning.settings import SETTINGS
from mcpfw.scanning.tokens import FILLER
from mcpfw.scanning.urls import UrlPassword
from mcpfw.scanning.values import is_literal, is_placeholder

JWT = "jwt_credential"

_IN_LINKS = ("aws_access_key_id", "alibaba_access_key", "tencent_secret_id")
_BASE64 = rb"[A-Za-z0-9+/]*={0,2}"
# Twelve characters or more, up to a digit or an inner capital, or else 32: the word after "Bearer" in prose is no hit.
_BEARER_START = b"|".join(
    [
        rb"[0-9][\w.~+/\\-]{11}",
        rb"[A-Za-z_.~+/\\-](?:%b|[a-z_.~+/\\-]{11}(?:[a-z_.~+/-]{0,19}[A-Z0-9]|[a-z_.~+/-]{20}))"
        % b"|".join(rb"[a-z_.~+/\\-]" * plain + rb"[A-Z0-9]" + rb"[\w.~+/\\-]" * (10 - plain) for plain in range(11)),
    ]
)


def _has_key_material(block: bytes) -> bool:
    """Code that reads or writes keys names the armour too, with nothing inside it."""
    body = FILLER.sub(b"", block.split(b"-----", 2)[2])[:600]
    if re.match(rb"(?:\s|\\+[nr])*+[A-Za-z0-9+/]{16}", body):
        return True
    return _has_generated_run(body)


def _has_generated_run(body: bytes) -> bool:
    return any(looks_generated(run.decode()) for run in re.findall(rb"[A-Za-z0-9+/]{40,}", body))


def _is_login(encoded: bytes) -> bool:
    """Base64 of `user:password`, or of a key with an empty password."""
    digits = encoded.rstrip(b"=")
    decoded = base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==").decode(errors="replace")
    user, colon, password = decoded.partition(":")
    if not colon or not decoded.isprintable() or "\ufffd" in decoded or user == "Aladdin":  # RFC 7617's example
        return False
    return (len(password) >= 4 and is_literal(password)) or (len(user) >= 20 and looks_generated(user))


def _is_bearer_token(token: bytes) -> bool:
    if re.fullmatch(rb"eyJ[\w-]{0,40}\.{3}\\*", token):  # documentation shows the start of a JWT's header
        return False
    token = FILLER.sub(b"", token)
    word = token.decode().rstrip(".\\")
    if len(word) < 12 or is_placeholder(word) or is_publishable(word):
        return False
    return looks_generated(word) or _has_run(token, 32)


def _is_openai_style(key: bytes) -> bool:
    key = FILLER.sub(b"", key)
    if len(key) < 23:
        return False
    return _has_run(key, 20) or all(re.search(kind, key) for kind in (rb"[A-Z]", rb"[a-z]", rb"[0-9]"))


def _has_run(token: bytes, length: int) -> bool:
    return re.search(rb"[A-Za-z0-9]{%d}" % length, token) is not None


def _is_jwt(token: bytes) -> bool:
    header, *rest = token.split(b".", 2)
    whole_groups = header[: len(header) - (len(header) % 4 == 1)]
    return (
        len(rest) == 2
        and any(part.strip(b".") for part in rest)
        and b'"alg"' in base64.urlsafe_b64decode(whole_groups + b"==")
        and not is_publishable(token.decode())
    )


FORMATS: tuple[Detector, ...] = (
    TokenFormat(
        "pem_private_key",
        "private_key",
        rb"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----",
        rb"(?:[^-]{1,256}+|-(?!----)){0,64}+(?:-----END [A-Z0-9 ]{1,48}-----)?",
        _has_key_material,
        starts_word=False,
        extent=followed_by(rb"(?<=PRIVATE KEY-----)|(?<=PRIVATE KEY BLOCK-----)"),  # whole only with its last line
    ),
    TokenFormat(
        "bearer_token",
        "bearer_credential",
        rb"(?i:bearer)(?:[ \t]{1,8}|%%20)(?P<value>%b)" % _BEARER_START,
        rb"(?:[\w.~+/-]++|\\++/)*+=*",
        _is_bearer_token,
        extent=WHOLE_WORD,
    ),
    TokenFormat(
        "basic_credentials",
        "basic_credential",
        rb"(?i:basic)[ \t]{1,8}(?P<value>[A-Za-z0-9+/]{8})",
        _BASE64,
        _is_login,
        extent=WHOLE_WORD,
    ),
    TokenFormat(
        "docker_login",
        "basic_credential",
        rb"""(?:auth\\{0,7}": ?\\{0,7}"|_auth ?= ?)(?P<value>[A-Za-z0-9+/]{8})""",
        _BASE64,
        _is_login,
        starts_word=False,
        extent=WHOLE_WORD,
    ),
    TokenFormat(
        "putty_private_key",
        "private_key",
        rb"Private-Lines: \d{1,3}(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)(?P<value>[A-Za-z0-9+/]{16})",
        rb"(?:[A-Za-z0-9+/=]++|(?:[\r\n]|\\++[nr])++(?!Private-MAC))*+",
        starts_word=False,
        extent=followed_by(rb"(?=(?:[\r\n]|\\++[nr])*+Private-MAC)"),
    ),
    TokenFormat(
        "ssh2_private_key",
        "private_key",
        rb"---- BEGIN SSH2 (?:ENCRYPTED )?PRIVATE KEY ----",
        rb"(?:[^-]{1,256}+|-(?!---)){0,64}+(?:---- END [A-Z0-9 ]{1,48} ----)?",
        _has_generated_run,
        starts_word=False,
        extent=followed_by(rb"(?<=KEY ----)"),
    ),
    UrlPassword(),
    Assignment(),
    NamedValue(),
    *(OutsideSignedLinks(token) if token.name in _IN_LINKS else token for token in PROVIDERS),
    TokenFormat(
        "maxmind_license_key",
        "saas_credential",
        rb"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",
        check=lambda key: not FILLER.search(key),
        starts_word=False,
        extent=WHOLE,
    ),
    TokenFormat(
        "openai_style_key", "openai_style_key", rb"sk-[\w-]{20}", rb"[\w-]*", _is_openai_style, extent=WHOLE_WORD
    ),
    OutsideSignedLinks(
        TokenFormat("jwt", JWT, rb"e(?:yJ|yA|wo)[\w-]{12}", rb"[\w-]*(?:\.[\w-]*){0,4}", _is_jwt, extent=WHOLE_WORD)
    ),
)

# These go by the place of a value alone. Their find is dropped if another detector's covers it, so that a whole key
# raises its own signal only, and one exemption is enough for it.
FALLBACKS: tuple[Detector, ...] = (KeyEnding(), SecretInYaml(), SecretInJson(), *SETTINGS, QuotedToken(), BareToken())
