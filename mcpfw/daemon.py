"""Builds the firewall from its settings, and serves it."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import uvloop
from aiohttp import web
from yarl import URL

from mcpfw import __version__, log
from mcpfw.approvals.desk import Desk
from mcpfw.approvals.office import ApprovalOffice
from mcpfw.audit.trail import AuditTrail
from mcpfw.audit.writer import AuditWriter
from mcpfw.console.app import Console
from mcpfw.errors import ConfigError
from mcpfw.firewall import Firewall
from mcpfw.opa.client import OpaClient
from mcpfw.operator.api import OperatorApi
from mcpfw.operator.http import json_response
from mcpfw.operator.tokens import OperatorTokens
from mcpfw.proxy.endpoint import Endpoint
from mcpfw.proxy.origins import Origins
from mcpfw.proxy.upstream import Upstream
from mcpfw.reload import Reloader
from mcpfw.ruleset import Ruleset, load_ruleset
from mcpfw.settings import Settings
from mcpfw.state.sqlite import SqliteStore, state_path
from mcpfw.text import short_name

_SHUTDOWN_SECONDS = 0.5


@dataclass(frozen=True)
class Daemon:
    url: str
    operator_url: str
    firewall: Firewall
    reloader: Reloader


def serve(read_settings: Callable[[], Settings]) -> None:
    """Run until SIGINT or SIGTERM. SIGHUP reloads."""
    settings = read_settings()

    async def until_stopped() -> None:
        stop, hung_up = asyncio.Event(), asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with running(settings) as daemon:
            reloads = asyncio.create_task(_reload_when(hung_up, daemon.reloader, read_settings))
            gc.freeze()  # what start-up built lives for good, so no collection need look at it
            await stop.wait()
            reloads.cancel()
        log.info("stopped")

    log.capture_library_logs()
    uvloop.run(until_stopped())


async def _reload_when(asked: asyncio.Event, reloader: Reloader, read_settings: Callable[[], Settings]) -> None:
    while await asked.wait():
        asked.clear()
        await reloader.reload(read_settings)


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Daemon]:
    async with AsyncExitStack() as stack:
        stack.callback(log.flush)
        firewall, reloader = await _assemble(settings, stack)
        app = web.Application()
        await stack.enter_async_context(firewall.watch.running())
        app.add_routes(Endpoint(firewall).routes())
        apart = settings.operator_port is not None
        operator_app = web.Application() if apart else app
        operator_app.add_routes([*OperatorApi(firewall).routes(), *Console(firewall).routes()])
        for each in (app, operator_app) if apart else (app,):
            each.add_routes([web.get("/health", _health), web.get("/ready", _health)])
        url = operator_url = await _listen(app, "LISTEN", settings.listen_host, settings.listen_port, stack)
        if settings.operator_port is not None:
            operator_url = await _listen(
                operator_app, "OPERATOR", settings.operator_host, settings.operator_port, stack
            )
        firewall.approvals.operator_url = (settings.operator_url or _reachable(operator_url)).rstrip("/")
        _announce(firewall, url)
        yield Daemon(url, operator_url, firewall, reloader)


async def _assemble(settings: Settings, stack: AsyncExitStack) -> tuple[Firewall, Reloader]:
    store = SqliteStore(state_path(settings.audit_db_path))
    stack.push_async_callback(store.close)
    approvals = ApprovalOffice(settings, store)
    stack.push_async_callback(approvals.webhook.close)
    opa = OpaClient(settings.opa_url, settings) if settings.opa_url else None
    if opa:
        stack.push_async_callback(opa.close)

    def ruleset_from(current: Settings) -> Ruleset:
        return load_ruleset(current, lambda scope: Desk(scope, approvals), opa)

    firewall = Firewall(
        settings=settings,
        ruleset=ruleset_from(settings),
        trail=AuditTrail(await stack.enter_async_context(AuditWriter(settings))),
        upstream=await stack.enter_async_context(Upstream(settings)),
        origins=Origins(store),
        approvals=approvals,
        store=store,
        operators=OperatorTokens(settings),
    )
    return firewall, Reloader(firewall, ruleset_from)


async def _listen(app: web.Application, prefix: str, host: str, port: int, stack: AsyncExitStack) -> str:
    # Cancelling the handler is how a client's hang-up reaches the upstream. A body is judged as it was sent.
    runner = web.AppRunner(
        app, handler_cancellation=True, access_log=None, auto_decompress=False, shutdown_timeout=_SHUTDOWN_SECONDS
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host, port, backlog=2048).start()
    except (OSError, UnicodeError) as error:
        problem = getattr(error, "strerror", None) or error
        raise ConfigError(
            f"cannot listen on {host}:{port} ({problem}); change {prefix}_HOST or {prefix}_PORT"
        ) from None
    return str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))


def _reachable(url: str) -> str:
    return str(URL(url).with_host("localhost")) if URL(url).host in ("0.0.0.0", "::") else url


def _announce(firewall: Firewall, url: str) -> None:
    catalog = firewall.ruleset.catalog
    for tool in catalog.tools.values():
        if tool.problem:
            log.warning("tool_off", tool_name=short_name(tool.name), problem=tool.problem)
    if not firewall.settings.approval_signing_key:
        log.warning("no_signing_key", effect="calls that need approval are refused; set APPROVAL_SIGNING_KEY")
    if not firewall.settings.audit_chain_key:
        log.warning("no_audit_chain_key", effect="whoever can write the audit can rewrite it; set AUDIT_CHAIN_KEY")
    log.info(
        "listening",
        url=url,
        console=f"{firewall.approvals.operator_url}/console",
        version=__version__,
        tools=len(catalog.tools),
    )


async def _health(request: web.Request) -> web.Response:
    return json_response({"status": "ok"})
