"""The credential formats. Each has samples that must and must not match in tests/scanning/samples.py."""

import base64
import re

from mcpfw.scanning.shapes import Shape
from mcpfw.scanning.values import is_placeholder, looks_generated

JWT = "jwt_credential"


def _has_key_material(block: bytes) -> bool:
    """Code that reads or writes keys names the armour too, with nothing inside it."""
    body = block.split(b"-----", 2)[2][:600]
    if re.match(rb"(?:\s|\\+[nr])*+[A-Za-z0-9+/]{16}", body):
        return True
    return any(looks_generated(run.decode()) for run in re.findall(rb"[A-Za-z0-9+/]{40,}", body))


def _is_bearer_token(token: bytes) -> bool:
    if re.fullmatch(rb"eyJ[\w-]{0,40}\.{3}\\*", token):  # documentation shows the start of a JWT's header
        return False
    word = token.decode().rstrip(".\\")
    return len(word) >= 12 and not is_placeholder(word) and (looks_generated(word) or _has_run(token, 32))


def _is_openai_style(key: bytes) -> bool:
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
    )


SHAPES = (
    Shape(
        "pem_private_key",
        "private_key",
        rb"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----",
        rb"(?:[^-]{1,256}+|-(?!----)){0,64}+(?:-----END [A-Z0-9 ]{1,48}-----)?",
        _has_key_material,
        starts_word=False,
    ),
    Shape(
        "bearer_token",
        "bearer_credential",
        rb"(?i:bearer)(?:[ \t]{1,8}|%20)(?P<value>[\w.~+/\\-]{12})",
        rb"(?:[\w.~+/-]++|\\++/)*+=*",
        _is_bearer_token,
    ),
    Shape("aws_access_key_id", "aws_access_key", rb"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16}", rb"(?![A-Za-z0-9])"),
    Shape("github_token", "github_token", rb"gh[pousr]_[A-Za-z0-9]{36}", rb"[A-Za-z0-9]*", starts_word=False),
    Shape(
        "github_fine_grained_token",
        "github_token",
        rb"github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{20}",
        rb"\w*",
        starts_word=False,
    ),
    Shape("openai_style_key", "openai_style_key", rb"sk-[\w-]{20}", rb"[\w-]*", _is_openai_style),
    Shape("jwt", JWT, rb"e(?:yJ|yA|wo)[\w-]{12}", rb"[\w-]*(?:\.[\w-]*){0,4}", _is_jwt),
)
