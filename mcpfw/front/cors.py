"""Lets the pages and extensions in ALLOWED_ORIGINS call the MCP endpoint from a browser."""

from aiohttp import web

from mcpfw.front.hosts import HostCheck
from mcpfw.front.load import Handler
from mcpfw.front.replies import LABEL_HEADERS
from mcpfw.protocol import headers

_EXPOSED = (headers.SESSION, headers.VERSION, "WWW-Authenticate", "Retry-After", *LABEL_HEADERS, headers.REF)
_PREFLIGHT = {"Access-Control-Allow-Methods": "GET, POST, DELETE", "Access-Control-Max-Age": "600"}


class Cors:
    def __init__(self, hosts: HostCheck) -> None:
        self._hosts = hosts

    def headers_for(self, request: web.BaseRequest) -> dict[str, str]:
        if not self._hosts.is_from_listed_origin(request):
            return {}
        allowed = {"Access-Control-Allow-Origin": request.headers["Origin"], "Vary": "Origin"}
        return allowed | {"Access-Control-Expose-Headers": ", ".join(_EXPOSED)}

    def wrap(self, handler: Handler) -> Handler:
        """A stream's headers have gone before its handler returns, so it must take `headers_for` itself."""

        async def handle(request: web.Request) -> web.StreamResponse:
            sent = self.headers_for(request)
            # A preflight carries no credential, and reaches no server.
            if sent and request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers:
                return web.Response(status=204, headers=sent | _preflight_headers(request))
            response = await handler(request)
            if not response.prepared:
                response.headers.update(sent)
            return response

        return handle


def _preflight_headers(request: web.BaseRequest) -> dict[str, str]:
    # Any name may be sent, since `Mcp-Param-*` has no fixed list. Only the allowlist goes on to a server.
    asked = map(str.strip, request.headers.get("Access-Control-Request-Headers", "").split(","))
    allowed = _PREFLIGHT | {"Access-Control-Allow-Headers": ", ".join(filter(headers.TOKEN.fullmatch, asked))}
    if "Access-Control-Request-Private-Network" in request.headers:
        allowed["Access-Control-Allow-Private-Network"] = "true"
    return allowed
