"""What mcpfw relies on that aiohttp does not document. If an upgrade fails here, fix util/aiohttp_internals.py."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter

import mcpfw
from mcpfw.util import aiohttp_internals
from mcpfw.util.aiohttp_internals import ServerConnection, handler_of, replace_handler
from tests.support.waiting import eventually

# Each member, with the parameters that are passed to it by name. tests/proxy/test_pool.py tests their behaviour.
CLIENT_SIDE = [
    (aiohttp.TCPConnector, "connect", ["req", "traces", "timeout"]),
    (aiohttp.ClientRequest, "__init__", ["headers", "loop", "proxy"]),
    (Connection, "protocol", []),
    (Connection, "transport", []),
    (Connection, "closed", []),
    (Connection, "close", []),
    (ResponseHandler, "read", []),
    (ResponseHandler, "should_close", []),
    (ResponseHandler, "force_close", []),
    (ResponseHandler, "set_exception", []),
    (ResponseHandler, "set_response_params", ["read_until_eof", "auto_decompress", "max_field_size"]),
    (web.RequestHandler, "handle_error", ["status", "exc", "message"]),
    (StreamWriter, "write_headers", []),
    (StreamWriter, "write", ["drain"]),
    (aiohttp.StreamReader, "on_eof", []),
    (aiohttp.StreamReader, "total_bytes", []),
    (aiohttp.StreamReader, "set_exception", []),
    (HttpProcessingError, "__init__", []),
]
SERVER_SIDE = {"RequestHandler", "_request_count", "_request_handler", "_waiter", "request_handler", "output_size"}


@pytest.mark.parametrize(("owner", "member", "parameters"), CLIENT_SIDE)
def test_the_client_side_members_exist(owner, member, parameters):
    found = getattr(owner, member)
    assert not parameters or set(parameters) <= set(inspect.signature(found).parameters)


async def test_a_connection_knows_when_headers_are_awaited_and_takes_another_handler():
    answer = asyncio.Event()

    async def usual(request):
        return web.Response(text="usual")

    async def own(request):
        await answer.wait()
        return web.Response(text="own")

    server = web.Server(own)
    replace_handler(server, usual)
    assert handler_of(server) is usual
    connection = ServerConnection(server, loop=asyncio.get_running_loop())
    connection.handle_with(own)
    async with await asyncio.get_running_loop().create_server(lambda: connection, "127.0.0.1", 0) as listening:
        reader, writer = await asyncio.open_connection(*listening.sockets[0].getsockname())
        await eventually(lambda: connection.transport and connection.headers_awaited_since)
        writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        await eventually(lambda: connection.headers_awaited_since is None)  # by `_request_count`
        answer.set()
        await reader.readuntil(b"\r\n\r\nown")  # by `_request_handler`
        await eventually(lambda: connection._waiter)
        writer.write(b"GET / HT")
        await eventually(lambda: connection.headers_awaited_since)
        writer.close()
        await server.shutdown()


def test_no_other_module_uses_them():
    uses = []
    for path in set(Path(mcpfw.__file__).parent.rglob("*.py")) - {Path(aiohttp_internals.__file__)}:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and re.match(r"aiohttp\.(?!abc$)", node.module):  # abc is documented
                uses.append((path.name, node.module))
            elif isinstance(node, ast.Attribute) and node.attr in SERVER_SIDE | {"on_eof", "total_bytes"}:
                uses.append((path.name, node.attr))
    assert uses == []
