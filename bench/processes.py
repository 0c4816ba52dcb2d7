"""Servers as child processes on loopback: started, awaited and always stopped."""

import json
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from mcpfw.catalog.model import catalog_pin

_START_SECONDS = 30
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that nobody else gets. Connections to it are refused, except while a server listens on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def on_cores(cores: Sequence[int]) -> list[str]:
    """A command prefix that keeps a process, and every thread that it starts, on these cores."""
    return ["taskset", "--cpu-list", ",".join(map(str, cores))]


@contextmanager
def started(
    command: Sequence[str], port: int, log: Path, *, folder: Path, environ: Mapping[str, str] | None = None
) -> Iterator[Server]:
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, env=environ, stdout=output, stderr=subprocess.STDOUT)
    try:
        _await_listening(process, port, log)
        yield Server(f"http://127.0.0.1:{port}/mcp", process.pid)
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def firewall(
    folder: Path,
    upstream: str | Mapping[str, Mapping[str, Any]],
    catalog: dict[str, Any],
    policy: str | None = None,
    *,
    prefix: Sequence[str] = (),
    settings: Mapping[str, str] | None = None,
    port: int | None = None,
    module: str = "mcpfw",
    python: str = sys.executable,
) -> Iterator[Server]:
    """`mcpfw serve` with every default filter, the audit and the rate limiter on. It logs to `firewall.log`.

    `upstream` is a URL, or the entries of a servers file, which all get `catalog`.
    """
    (folder / "catalog.json").write_text(json.dumps(catalog), encoding="utf-8")
    # Nothing is inherited, so a setting in the user's shell cannot change what is measured.
    environ = {
        **_server_settings(folder, upstream, catalog_pin(catalog)),
        "MAX_REQUESTS_PER_MINUTE": "100000000",
        "APPROVAL_SIGNING_KEY": secrets.token_hex(32),
        "APPROVAL_ISSUER_TOKEN": secrets.token_hex(32),
        **(settings or {}),
    }
    if policy is not None:
        (folder / "policy.yaml").write_text(policy, encoding="utf-8")
        environ["POLICY_PATH"] = "policy.yaml"
    with nullcontext(port) if port else reserved_port() as chosen:
        command = [*prefix, python, "-m", module, "serve", "--port", str(chosen)]
        with started(command, chosen, folder / "firewall.log", folder=folder, environ=environ) as server:
            yield server


def _server_settings(folder: Path, upstream: str | Mapping[str, Mapping[str, Any]], pin: str) -> dict[str, str]:
    if isinstance(upstream, str):
        pinned = {"TRUSTED_TOOL_CATALOG_PATH": "catalog.json", "TRUSTED_TOOL_CATALOG_SHA256": pin}
        return {"UPSTREAM_MCP_URL": upstream, **pinned}
    servers = {name: {**entry, "catalog": "catalog.json", "catalog_sha256": pin} for name, entry in upstream.items()}
    (folder / "servers.yaml").write_text(json.dumps({"version": 1, "servers": servers}), encoding="utf-8")
    return {"SERVERS_PATH": "servers.yaml"}


def _await_listening(process: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise click.ClickException(f"{log.stem} did not start: {log.read_text(errors='replace').strip()}")


def redis_on(port: int, folder: Path) -> AbstractContextManager[Server]:
    """A Redis on loopback that keeps nothing on disk."""
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    return started(command, port, folder / "redis.log", folder=folder)
