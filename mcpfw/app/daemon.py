"""Serves a firewall on its ports, until a signal stops it."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import uvloop
from aiohttp import web
from yarl import URL

from mcpfw import __version__
from mcpfw.app.assembly import Firewall, assemble
from mcpfw.app.configuration import Configuration
from mcpfw.app.listener import listening
from mcpfw.app.ports import bound_ports, raise_descriptor_limit, warn_of_few_descriptors
from mcpfw.app.reload import Reloader
from mcpfw.app.workers import SIGNALS, Supervisor, WorkerContext, is_first
from mcpfw.callers.setup import public_base
from mcpfw.config import address_file
from mcpfw.config.settings import Settings
from mcpfw.util import log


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
        uvloop.run(_until_stopped(settings, read_settings, worker))

    log.capture_library_logs()
    raise_descriptor_limit(settings)
    with log.without_blocking():
        if workers == 1:
            work(None)
        else:
            with bound_ports(settings) as ports:
                Supervisor(workers, ports, work, Configuration.read(settings, workers)).run()
        log.info("stopped")


async def _until_stopped(
    settings: Settings, read_settings: Callable[[], Settings], worker: WorkerContext | None
) -> None:
    loop, stop, reload_asked = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number in SIGNALS:
        loop.add_signal_handler(number, reload_asked.set if number == signal.SIGHUP else stop.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    if worker:
        loop.add_reader(worker.lifeline, stop.set)
    async with running(settings, worker) as daemon:
        reloads = asyncio.create_task(_reload_when(reload_asked, daemon.reloader, read_settings))
        gc.freeze()  # what start-up built lives for good, so no collection need look at it
        gc.set_threshold(20_000)  # a call leaves few cycles, and each collection walks all calls in flight
        sys.setswitchinterval(0.0002)  # how long the loop waits, each time, for a thread that has a large message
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
        ports = worker.ports if worker else stack.enter_context(bound_ports(settings))
        url, operator_url = ports[0].url, ports[-1].url
        link_url = (settings.operator_url or _reachable(operator_url)).rstrip("/")
        configuration = worker.configuration if worker else Configuration.read(settings)
        firewall = await assemble(configuration, public_base(settings) or _reachable(url), link_url, worker, stack)
        if is_first(worker):
            own_url = settings.local_url(ports[-1].host, ports[-1].number)
            stack.enter_context(address_file.published(settings.audit_db_path, own_url))
        apps = [web.Application() for _ in ports]
        apps[0].add_routes([*firewall.endpoint.routes(), *firewall.sign_in_routes])
        apps[-1].add_routes(firewall.operator_routes)
        listeners = []
        for app, port in zip(apps, ports, strict=True):
            app.add_routes(firewall.probes.routes())
            shortcut = firewall.endpoint.shortcut if app is apps[0] else None
            listeners.append(await stack.enter_async_context(listening(app, port, settings, shortcut)))
        _announce(firewall, url, worker)
        yield Daemon(url, operator_url, firewall, firewall.reloader, partial(firewall.drain.run, listeners[0]))


def _reachable(url: str) -> str:
    return str(URL(url).with_host("localhost")) if URL(url).host in ("0.0.0.0", "::") else url


def _announce(firewall: Firewall, url: str, worker: WorkerContext | None) -> None:
    if is_first(worker):
        _warn_of_gaps(firewall)
    console, servers = f"{firewall.approvals.operator_url}/console", firewall.servers.values()
    tools = sum(len(server.ruleset.catalog.tools) for server in servers)
    fields = {"url": url, "console": console, "version": __version__, "tools": tools}
    if firewall.settings.servers_path:
        fields["servers"] = [server.config.path for server in servers]
    if worker:
        worker.report(fields)
    else:
        log.info("listening", **fields, pid=os.getpid())


def _warn_of_gaps(firewall: Firewall) -> None:
    warn_of_few_descriptors(firewall.settings)
    if not firewall.settings.approval_signing_key:
        log.warning("no_signing_key", effect="calls that need approval are refused; set APPROVAL_SIGNING_KEY")
    if not firewall.settings.audit_chain_key:
        log.warning("no_audit_chain_key", effect="whoever can write the audit can rewrite it; set AUDIT_CHAIN_KEY")
