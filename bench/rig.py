"""The servers of one run, each on its cores, and what the kernel says that they use."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import click
from yarl import URL

from bench import workload
from bench.processes import Server, firewall, on_cores, reserved_port, started

ROOT = Path(__file__).resolve().parent.parent

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; keepalive_requests 100000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream fixed {{ server {upstream}; keepalive 32; keepalive_requests 100000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://fixed; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k;
    }}
  }}
}}
"""


class Rig:
    """What is under test has one core. The upstream, wrk and this process share the others."""

    upstream: Server

    def __init__(self, folder: Path, cores: list[int]) -> None:
        *self.load_cores, tested_core = cores
        self._folder = folder
        self.on_tested_core = on_cores([tested_core])

    def answer_with(self, load: workload.Workload, upstream: Server | None = None) -> None:
        _ask(upstream or self.upstream, "PUT", "/mcp", load.reply, {"Content-Type": load.content_type})

    def spans_received(self) -> int:
        return int(_ask(self.upstream, "GET", "/spans", b"", {}))

    def fixed_upstream(self) -> AbstractContextManager[Server]:
        return self._own_server(on_cores(self.load_cores), "upstream")

    def plain_proxy(self) -> AbstractContextManager[Server]:
        return self._own_server(self.on_tested_core, "proxy", self.upstream.url)

    def nginx(self) -> AbstractContextManager[Server] | None:
        program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        return self._nginx(program) if program else None

    def firewall(
        self,
        policy: str | None = None,
        settings: Mapping[str, str] | None = None,
        *,
        pinned: dict[str, Any] | None = None,
        servers: Mapping[str, Mapping[str, Any]] | None = None,
        module: str = "mcpfw",
        python: str = sys.executable,
    ) -> AbstractContextManager[Server]:
        # The upstream has one reply for every request, so it cannot answer a check for drift.
        settings = {"CATALOG_CHECK_INTERVAL_SECONDS": "0", **(settings or {})}
        folder, url, catalog = self.new_folder(), servers or self.upstream.url, pinned or workload.catalog()
        return firewall(
            folder, url, catalog, policy, prefix=self.on_tested_core, settings=settings, module=module, python=python
        )

    def stdio_command(self, reply: bytes) -> list[str]:
        """To be run in ROOT. Like the upstream, it keeps off the core that is under test."""
        (path := self.new_folder() / "reply.json").write_bytes(reply)
        return [*on_cores(self.load_cores), sys.executable, "-m", "bench.stdio_server", str(path)]

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._folder))

    @contextmanager
    def _nginx(self, program: str) -> Iterator[Server]:
        folder = self.new_folder()
        command = [*self.on_tested_core, program, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        with reserved_port() as port:
            (folder / "nginx.conf").write_text(_NGINX.format(port=port, upstream=URL(self.upstream.url).authority))
            with started(command, port, folder / "nginx.log", folder=folder) as server:
                yield server

    @contextmanager
    def _own_server(self, prefix: list[str], kind: str, *arguments: str) -> Iterator[Server]:
        with reserved_port() as port:
            command = [*prefix, sys.executable, "-m", "bench.servers", kind, str(port), *arguments]
            with started(command, port, self._folder / f"{kind}.log", folder=ROOT) as server:
                yield server


def _ask(upstream: Server, method: str, path: str, body: bytes, headers: dict[str, str]) -> bytes:
    with closing(HTTPConnection(URL(upstream.url).authority, timeout=10)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse().read()


@contextmanager
def rigged() -> Iterator[Rig]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise click.ClickException("the harness needs two cores: one for the proxy, one for wrk and the upstream")
    with TemporaryDirectory(prefix="mcpfw-bench-") as folder:
        rig = Rig(Path(folder), cores)
        os.sched_setaffinity(0, rig.load_cores)
        try:
            with rig.fixed_upstream() as rig.upstream:
                yield rig
        finally:
            os.sched_setaffinity(0, cores)


def cpu_seconds(server: Server) -> float:
    """Of all its threads. This is the clock of clock_getcpuclockid(3); /proc counts only hundredths of a second."""
    return time.clock_gettime(~server.pid << 3 | 2)


def resident_mib(server: Server, *, peak: bool = False) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0]) / 1024


def forget_peak(server: Server) -> None:
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
