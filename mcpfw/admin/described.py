"""Judging a request that an operator describes, with nothing dispatched."""

from typing import Any

from mcpfw.app.firewall import Firewall
from mcpfw.chain.requests import Ruling
from mcpfw.chain.ruleset import Ruleset
from mcpfw.front import intake
from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.messages import ANONYMOUS, Call, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util.errors import Unavailable

_HEADER_FIELDS = {
    "protocol_version": headers.VERSION_KEY,
    "mcp_method": headers.METHOD_KEY,
    "mcp_name": headers.NAME_KEY,
}
CALLER_FIELDS = {
    "caller": {"type": ["string", "null"], "minLength": 1, "maxLength": 259},  # jwt: and the longest subject
    "groups": {"type": ["array", "null"], "items": {"type": "string"}},
}


def described_caller(firewall: Firewall, body: dict[str, Any]) -> Caller:
    """A key's groups are those in the callers file, whatever the body says."""
    name = body.get("caller") or ANONYMOUS.name
    known = firewall.keys.by_name.get(name) if firewall.keys else None
    return known or Caller(name, tuple(body.get("groups") or ()))


async def judge_described(
    firewall: Firewall, ruleset: Ruleset, described: dict[str, Any], caller: Caller
) -> tuple[Ruling, Call | None]:
    ruling, settings = Ruling(), firewall.settings
    try:
        body = wirejson.encode(described.get("body"))
        if len(body) > settings.max_body_bytes:
            raise Refused(Refusal.BODY_TOO_LARGE, "the body is past MAX_BODY_BYTES")
        document = intake.parse_body(body, wirejson.JsonLimits(settings.max_json_depth, settings.max_json_nodes))
        call = intake.make_call(document, _headers(described), caller)
        call.headers = {**call.headers, **ruleset.catalog.mirrored_headers(call.tool, call.arguments)}
        call = await ruleset.requests.judge(call, ruling, dry_run=True)
        if not ruling.refused:
            await firewall.origins.asker_of(call)
    except Refused as refused:
        ruling.refuse(refused)
    except Unavailable as error:
        ruling.refuse(Refused(Refusal.CANNOT_DECIDE, str(error)))
    return ruling, None if ruling.refused else call


def _headers(described: dict[str, Any]) -> dict[str, str]:
    given = {name: described[field] for field, name in _HEADER_FIELDS.items() if described.get(field) is not None}
    if not all(isinstance(value, str) for value in given.values()):
        raise Refused(Refusal.HEADER_MISMATCH, f"{', '.join(_HEADER_FIELDS)} must be strings")
    # A name may be given as it is, though a header would need it in Base64.
    return {name: value if headers.is_plain(value) else headers.encode_value(value) for name, value in given.items()}
