"""Reading a client's request, and building the request that a correct client would send."""

from collections.abc import Mapping
from typing import Any

from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import META_CAPABILITIES, META_VERSION, MODERN, TARGET_PARAMETER
from mcpfw.protocol.wirejson import Document, JsonLimits


def parse_body(body: bytes, limits: JsonLimits) -> Document:
    try:
        return wirejson.parse(body, limits)
    except wirejson.DuplicateKey:
        raise Refused(Refusal.BAD_ENVELOPE, "an object names one key twice") from None
    except wirejson.TooComplex:
        raise Refused(Refusal.BAD_ENVELOPE, "the body is past MAX_JSON_DEPTH or MAX_JSON_NODES") from None
    except wirejson.JsonError:
        raise Refused(Refusal.NOT_JSON, "the body is not JSON in UTF-8") from None


def build_request(
    method: str, params: Mapping[str, Any], revision: str = MODERN, request_id: int | None = 1
) -> tuple[dict[str, Any], dict[str, str]]:
    """The message and its headers, by lower-case name. With no `request_id` it is a notification."""
    if revision == MODERN:
        params = {"_meta": {META_VERSION: MODERN, META_CAPABILITIES: {}}, **params}
    identified = {} if request_id is None else {"id": request_id}
    sent = {headers.VERSION_KEY: revision, headers.METHOD_KEY: method}
    if method in TARGET_PARAMETER and isinstance(target := params.get(TARGET_PARAMETER[method]), str):
        sent[headers.NAME_KEY] = headers.encode_value(target)
    return {"jsonrpc": "2.0", **identified, "method": method, "params": dict(params)}, sent
