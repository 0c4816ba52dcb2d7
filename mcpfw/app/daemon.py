"""Builds the firewall from its settings, and serves it."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import uvloop
from aiohttp import web
from yarl import URL

from mcpfw import __version__
from mcpfw.admin.api import OperatorApi
from mcpfw.admin.console.app import Console
from mcpfw.admin.probes import Probes
from mcpfw.admin.tokens import OperatorTokens
from mcpfw.app.draining import drain
from mcpfw.app.firewall import Firewall
from mcpfw.app.listener import listening
from mcpfw.app.ports import bound_ports, raise_descriptor_limit, warn_of_few_descriptors
from mcpfw.app.reload import Reloader
from mcpfw.app.telemetry.attach import telemetry
from mcpfw.app.workers import SIGNALS, Supervisor, WorkerContext
from mcpfw.approvals.handler import ApprovalHandler
from mcpfw.approvals.service import ApprovalService
from mcpfw.audit.sinks import audit_sinks
from mcpfw.audit.trail import AuditTrail
from mcpfw.audit.writer import AuditWriter
from mcpfw.chain.ruleset import Ruleset, load_ruleset
from mcpfw.config.settings import Settings
from mcpfw.front.endpoint import Endpoint
from mcpfw.policy.opa.client import OpaClient
from mcpfw.sessions.origins import Origins
from mcpfw.state.opening import open_store
from mcpfw.upstream.drift_store import shared_quarantines
from mcpfw.upstream.http import HttpTransport
from mcpfw.util import log
from mcpfw.util.text import short_name


@dataclass(frozen=True)
class Daemon:
    url: str
    operator_url: str
    firewall: Firewall
    reloader: Reloader
    drain: Callable[[], Awaitable[None]]


def serve(read_settings: Callable[[], Settings], workers: int = 1) -> None:
    """Run until SIGINT or SIGTERM, and then drain. SIGHUP reloads."""
    settings = read_settings()

    def work(worker: WorkerContext | None) -> None:
        # A reload may have moved the catalog's pin since the supervisor read it.
        current = read_settings() if worker and worker.is_replacement else settings
        uvloop.run(_until_stopped(current, read_settings, worker))

    log.capture_library_logs()
    raise_descriptor_limit(settings)
    if workers == 1:
        work(None)
    else:
        with bound_ports(settings) as ports:
            Supervisor(workers, ports, work, settings.drain_seconds).run()
    log.info("stopped")


async def _until_stopped(
    settings: Settings, read_settings: Callable[[], Settings], worker: WorkerContext | None
) -> None:
    loop, stop, hung_up = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number in SIGNALS:
        loop.add_signal_handler(number, hung_up.set if number == signal.SIGHUP else stop.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    if worker:
        loop.add_reader(worker.lifeline, stop.set)
    async with running(settings, worker) as daemon:
        reloads = asyncio.create_task(_reload_when(hung_up, daemon.reloader, read_settings))
        gc.freeze()  # what start-up built lives for good, so no collection need look at it
        gc.set_threshold(20_000)  # a call leaves few cycles, and each collection walks all calls in flight
        await stop.wait()
        if worker:
            loop.remove_reader(worker.lifeline)
        reloads.cancel()
        await daemon.drain()


async def _reload_when(asked: asyncio.Event, reloader: Reloader, read_settings: Callable[[], Settings]) -> None:
    while await asked.wait():
        asked.clear()
        await reloader.reload(read_settings)


@asynccontextmanager
async def running(settings: Settings, worker: WorkerContext | None = None) -> AsyncIterator[Daemon]:
    """Leaving it cuts what is still in flight, so `drain` comes first where that matters."""
    async with AsyncExitStack() as stack:
        stack.callback(log.flush)
        firewall, reloader = await _assemble(settings, stack)
        if worker:
            firewall.workers, firewall.worker = worker.count, worker.index
        ports = worker.ports if worker else stack.enter_context(bound_ports(settings))
        await stack.enter_async_context(audit_sinks(settings, firewall.trail.writer))
        metrics = await stack.enter_async_context(telemetry(firewall))
        await stack.enter_async_context(shared_quarantines(firewall))
        await stack.enter_async_context(firewall.watch.running())
        url, operator_url = ports[0].url, ports[-1].url
        firewall.approvals.operator_url = (settings.operator_url or _reachable(operator_url)).rstrip("/")
        apps, probes = [web.Application() for _ in ports], Probes(firewall)
        endpoint = Endpoint(firewall)
        mcp = firewall.load.capped(endpoint.handle)
        apps[0].add_routes([web.route("*", "/mcp", mcp), web.route("*", "/mcp/", mcp), *endpoint.metadata_routes()])
        apps[-1].add_routes([*OperatorApi(firewall).routes(), *Console(firewall).routes(), *metrics])
        listeners = []
        for app, port in zip(apps, ports, strict=True):
            app.add_routes(probes.routes())
            listeners.append(
                await stack.enter_async_context(listening(app, port, settings, mcp if app is apps[0] else None))
            )
        _announce(firewall, url, worker)
        yield Daemon(url, operator_url, firewall, reloader, partial(drain, firewall, listeners[0]))


async def _assemble(settings: Settings, stack: AsyncExitStack) -> tuple[Firewall, Reloader]:
    store = open_store(settings)
    stack.push_async_callback(store.close)
    approvals = ApprovalService(settings, store)
    stack.push_async_callback(approvals.webhook.close)
    opa = OpaClient(settings.opa_url, settings) if settings.opa_url else None
    if opa:
        stack.push_async_callback(opa.close)

    def ruleset_from(current: Settings) -> Ruleset:
        return load_ruleset(current, lambda scope: ApprovalHandler(scope, approvals), opa)

    firewall = Firewall(
        settings=settings,
        ruleset=ruleset_from(settings),
        trail=AuditTrail(await stack.enter_async_context(AuditWriter(settings))),
        upstream=await stack.enter_async_context(HttpTransport(settings)),
        origins=Origins(store),
        approvals=approvals,
        store=store,
        operators=OperatorTokens(settings),
    )
    return firewall, Reloader(firewall, ruleset_from)


def _reachable(url: str) -> str:
    return str(URL(url).with_host("localhost")) if URL(url).host in ("0.0.0.0", "::") else url


def _announce(firewall: Firewall, url: str, worker: WorkerContext | None) -> None:
    if firewall.worker == 0:
        _warn_of_gaps(firewall)
    console, tools = f"{firewall.approvals.operator_url}/console", len(firewall.ruleset.catalog.tools)
    fields = {"url": url, "console": console, "version": __version__, "tools": tools}
    if worker:
        worker.report_ready(fields)
    else:
        log.info("listening", **fields)


def _warn_of_gaps(firewall: Firewall) -> None:
    for tool in firewall.ruleset.catalog.tools.values():
        if tool.problem:
            log.warning("tool_off", tool_name=short_name(tool.name), problem=tool.problem)
    warn_of_few_descriptors(firewall.settings)
    if not firewall.settings.approval_signing_key:
        log.warning("no_signing_key", effect="calls that need approval are refused; set APPROVAL_SIGNING_KEY")
    if not firewall.settings.audit_chain_key:
        log.warning("no_audit_chain_key", effect="whoever can write the audit can rewrite it; set AUDIT_CHAIN_KEY")
