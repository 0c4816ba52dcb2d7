"""Answers from the pinned catalog, for a server to which the caller is not signed in.

A client that cannot connect drops the server, and its user would never see how to sign in.
"""

from secrets import token_hex
from typing import Any

from mcpfw import __version__
from mcpfw.catalog.model import Catalog
from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.messages import Call
from mcpfw.protocol.revisions import END_SESSION, LEGACY, MODERN, OPEN_STREAM
from mcpfw.upstream.stdio.streams import Stream
from mcpfw.upstream.transport import Response

_SESSION_PREFIX = "mcpfw-not-signed-in-"
_SERVER_INFO = {"name": "mcpfw", "version": __version__}


def is_own_session(session_id: str | None) -> bool:
    return session_id is not None and session_id.startswith(_SESSION_PREFIX)


def answer(call: Call, catalog: Catalog) -> Response | None:
    """None if only the server can answer."""
    if call.kind != "request":
        return Stream.whole({OPEN_STREAM: 405, END_SESSION: 200}.get(call.method, 202))
    if (result := _result(call, catalog)) is None:
        return None
    if call.is_modern:
        result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    response = Stream.whole(200, wirejson.encode({"jsonrpc": "2.0", "id": call.id, "result": result}))
    if call.method == "initialize":
        response.headers = {**response.headers, headers.SESSION: _SESSION_PREFIX + token_hex(16)}
    return response


def _result(call: Call, catalog: Catalog) -> dict[str, Any] | None:
    """The filters add the pinned instructions, and hide the tools that this caller may not use."""
    pinned = catalog.document.get("protocol_version", MODERN)
    about: dict[str, Any] = {"capabilities": {"tools": {}}}
    if call.method == "server/discover" and pinned not in LEGACY:
        return about | {"supportedVersions": [MODERN], "_meta": {"io.modelcontextprotocol/serverInfo": _SERVER_INFO}}
    if call.method == "initialize":
        newest, offered = pinned if pinned in LEGACY else LEGACY[0], call.params.get("protocolVersion")
        revision = min(offered, newest) if isinstance(offered, str) and offered in LEGACY else newest
        return about | {"protocolVersion": revision, "serverInfo": _SERVER_INFO}
    if call.method == "tools/list":
        return {"tools": list(catalog.definitions.values())}
    return {} if call.method in ("ping", "logging/setLevel") else None
