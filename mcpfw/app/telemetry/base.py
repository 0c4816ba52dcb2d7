"""Where telemetry attaches to a firewall."""

from contextlib import AbstractContextManager, nullcontext

from aiohttp import web

from mcpfw.pipeline.exchange import Observer

_IGNORING = Observer()


class Telemetry:
    """This class is telemetry that is switched off."""

    def new_observer(self, is_dry_run: bool) -> Observer:
        return _IGNORING

    def receipt_step(self, step: str) -> AbstractContextManager[object]:
        return nullcontext()

    def drift_changed(self, status: str) -> None:
        """A tool or the instructions have a new status."""

    def routes(self) -> list[web.RouteDef]:
        return []
