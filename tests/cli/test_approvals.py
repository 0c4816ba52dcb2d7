import asyncio
import json
import os
import pty
import termios

import aiohttp
import pytest
from aiohttp import web

from mcpfw.config.address_file import running_operator_url
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, as_subprocess, prepare
from tests.support.waiting import PATIENCE_SECONDS, eventually

EMAIL = {"to": "a@example.com"}


async def queued(fw, arguments=EMAIL):
    error = (await fw.client.call("send_email", arguments)).error
    assert error["code"] == -31041, error["message"]
    return error["data"]["approval_id"]


@pytest.fixture
def approvals(quick, fw):
    return lambda *words, typed="": quick("approvals", *words, "--url", fw.url, typed=f"{ISSUER_TOKEN}\r\n{typed}")


async def test_approve_shows_the_call_and_needs_a_yes(approvals, fw, upstream):
    assert (await approvals("list")).out == "No call is waiting.\n"
    id = await queued(fw)
    assert id in (await approvals("list")).out
    for typed in ("", "\n", "n\n"):
        assert (await approvals("approve", id, typed=typed)).status == 1
    assert await queued(fw) == id and not upstream.seen
    ran = await approvals("approve", id[:5], "--name", "ana", typed="y\n")
    assert ran.out.index("a@example.com") < ran.out.index("Approve send_email?") < ran.out.index("as ana")
    assert (await fw.client.call("send_email", EMAIL)).result
    assert (await fw.audit())[0]["approved_by"] == "ana"
    assert "no call waits" in (await approvals("approve", id, "--yes")).one_line


async def test_deny_takes_only_the_id_from_a_link_and_tells_the_agent_why(approvals, fw, upstream):
    link = f"{upstream.url}/console/approvals/{await queued(fw)}"
    assert (await approvals("deny", link, "--reason", "Wrong address")).status == 0
    assert "Wrong address" in (await fw.client.call("send_email", EMAIL)).error["message"]
    assert not upstream.seen


async def test_an_empty_or_shared_start_of_an_id_decides_nothing(approvals, fw):
    starts = [(await queued(fw, {"to": str(number)}))[0] for number in range(17)]
    assert "give more of it" in (await approvals("approve", max(starts, key=starts.count), "-y")).one_line
    assert "no call waits" in (await approvals("approve", "", "-y")).one_line


async def test_agent_text_is_whole_and_stays_text(approvals, fw):
    arguments = {"to": "\x1b[2J\r\u202e\u200b\u2028[red]é", "body": "word " * 3000, "n": [2**70 + 1, 0.1]}
    out = (await approvals("show", await queued(fw, arguments))).out
    assert all(line.isprintable() for line in out.split("\n"))
    assert json.JSONDecoder().raw_decode(out[out.index("{") :])[0] == arguments


async def test_the_folder_gives_the_address_but_never_the_token(quick, fw, tmp_path):
    port = fw.url.rpartition(":")[2]
    tokens = f"APPROVAL_ISSUER_TOKEN={ISSUER_TOKEN}\nMCPFW_OPERATOR_TOKEN={ISSUER_TOKEN}\n"
    for address in (f"LISTEN_PORT={port}", f"OPERATOR_PORT={port}", f"OPERATOR_URL={fw.url}/"):
        (tmp_path / ".env").write_text(f"{tokens}{address}\n")
        assert (await quick("approvals", "list", MCPFW_OPERATOR_TOKEN=ISSUER_TOKEN)).status == 0
    assert "no token" in (await quick("approvals", "list")).one_line
    assert "refused" in (await quick("approvals", "list", typed=AUDIT_TOKEN)).one_line


async def test_a_redirect_does_not_get_the_token(quick, aiohttp_server, upstream):
    async def elsewhere(request):
        raise web.HTTPTemporaryRedirect(upstream.url)

    app = web.Application()
    app.router.add_get("/v1/approvals", elsewhere)
    url = str((await aiohttp_server(app)).make_url(""))
    assert "HTTP 307" in (await quick("approvals", "list", "--url", url, typed=ISSUER_TOKEN)).one_line


async def test_watch_on_a_terminal_hides_the_token_and_asks_about_each_call(cli, fw):
    keyboard, terminal = pty.openpty()
    process = await cli.start("approvals", "watch", "--url", fw.url, "--name", "ana", stdin=terminal)

    async def answer(question, keys):
        shown = await asyncio.wait_for(process.stdout.readuntil(question), PATIENCE_SECONDS)
        os.write(keyboard, keys)
        return shown.decode()

    await asyncio.wait_for(process.stderr.readuntil(b"token for"), PATIENCE_SECONDS)
    await eventually(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
    os.write(keyboard, f"{ISSUER_TOKEN}\n".encode())
    await answer(b"Ctrl-C", b"a\n")  # typed ahead, so it must not approve the first call
    ids = [await queued(fw, {"to": to}) for to in ("skipped", "denied", "approved")]
    assert '"skipped"' in await answer(b"[s]kip", b"s\n")
    assert '"denied"' in await answer(b"[s]kip", b"d\nNot today\n")
    assert '"approved"' in await answer(b"[s]kip", b"a\n")
    await answer(b"as ana", b"\x04")
    assert ISSUER_TOKEN.encode() not in os.read(keyboard, 4096)
    assert await queued(fw, {"to": "skipped"}) == ids[0]
    assert "Not today" in (await fw.client.call("send_email", {"to": "denied"})).error["message"]
    assert (await fw.client.call("send_email", {"to": "approved"})).result
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("flags", [(), ("--workers", "2")])
async def test_a_daemon_that_was_started_with_port_is_found_for_as_long_as_it_runs(quick, upstream, tmp_path, flags):
    environ = prepare(tmp_path, upstream.url, POLICY, TOOLS, LISTEN_PORT=None)
    async with aiohttp.ClientSession() as http, as_subprocess(http, tmp_path, environ, "--port", "0", *flags) as fw:
        assert await queued(fw) in (await quick("approvals", "list", typed=ISSUER_TOKEN)).out
        fw.process.terminate()
        await fw.process.wait()
    assert running_operator_url(tmp_path / "data/audit.db") is None
