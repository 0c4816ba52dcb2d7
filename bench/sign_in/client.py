"""What the suite runs as its client: a person at mcpfw's commands, their browser, and an agent that has no token."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

from mcp import Client, MCPError
from yarl import URL

from bench.processes import reserved_port, started
from mcpfw.protocol.refusals import Refusal

_CLIENT_DOCUMENT = "https://conformance-test.local/client-metadata.json"  # the suite expects this id, and reads nothing
_MCPFW = (sys.executable, "-m", "mcpfw")
_BROWSER = build_opener(ProxyHandler({}))


def main(url: str) -> None:
    with TemporaryDirectory(prefix="mcpfw-sign-in-") as name, reserved_port() as port:
        folder = Path(name)
        _run_and_sign_in(folder, ["init", url], _settings(url))
        (folder / "policy.yaml").write_text('version: "1"\ntools:\n  allow: ["*"]\n', encoding="utf-8")
        serve = [*_MCPFW, "serve", "--port", str(port)]
        with started(serve, port, folder / "firewall.log", folder=folder, environ={}) as firewall:
            if not asyncio.run(_call_every_tool(firewall.url)):
                _run_and_sign_in(folder, ["login"], {})  # as the refusal says
                if not asyncio.run(_call_every_tool(firewall.url)):
                    sys.exit("the call was refused after a second sign-in")


def _settings(url: str) -> dict[str, str]:
    """What the scenario's operator would know and set."""
    scenario, given = os.environ["MCP_CONFORMANCE_SCENARIO"], json.loads(os.getenv("MCP_CONFORMANCE_CONTEXT", "{}"))
    settings = {f"UPSTREAM_OAUTH_{key.upper()}": given[key] for key in ("client_id", "client_secret") if key in given}
    if scenario == "auth/basic-cimd":
        settings["UPSTREAM_OAUTH_CLIENT_ID"] = _CLIENT_DOCUMENT
    if scenario == "auth/client-credentials-basic":  # for this grant, mcpfw is told the endpoint
        with _BROWSER.open(str(URL(url).with_path("/.well-known/oauth-protected-resource/mcp"))) as about:
            issuer = json.load(about)["authorization_servers"][0]
        with _BROWSER.open(f"{issuer}/.well-known/oauth-authorization-server") as about:
            return settings | {"UPSTREAM_OAUTH_TOKEN_URL": json.load(about)["token_endpoint"]}
    return settings | {"UPSTREAM_SIGN_IN": "one_user"} if settings else {}


def _run_and_sign_in(folder: Path, arguments: list[str], environ: dict[str, str]) -> None:
    command = [*_MCPFW, *arguments, "--no-browser"]
    with subprocess.Popen(command, cwd=folder, env=environ, stdout=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stdout
        try:
            for line in process.stdout:
                if line.startswith("http"):
                    _BROWSER.open(line.strip()).close()
        except OSError:
            process.kill()
            raise
    if process.returncode:
        sys.exit(process.returncode)


async def _call_every_tool(url: str) -> bool:
    """False if the firewall wants a new sign-in."""
    is_modern = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"] >= "2026"
    async with Client(url, mode="auto" if is_modern else "legacy") as client:
        try:
            for tool in (await client.list_tools()).tools:
                await client.call_tool(tool.name, {})
        except MCPError as error:
            if error.code != Refusal.SIGN_IN_REQUIRED.code:
                raise
            return False
    return True


if __name__ == "__main__":
    main(sys.argv[1])
