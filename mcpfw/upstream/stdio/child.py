"""One child process, from its start until its whole process group has ended."""

import asyncio
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from mcpfw.config.servers import Command
from mcpfw.protocol.lines import Line
from mcpfw.upstream.stdio import spawning
from mcpfw.upstream.stdio.pipes import Cost, ErrorOutput, Input, Output
from mcpfw.upstream.stdio.watchdog import end_groups, signal_group
from mcpfw.util.text import short_name

EXIT_SECONDS = 2.0  # after its input is closed, and again after SIGTERM
_ORPHAN_SECONDS = 0.25  # for the rest of its group to follow it
_STATUS_SECONDS = 0.25  # from a closed pipe to the exit that usually explains it


class Pipes(NamedTuple):
    stdin: Input
    stdout: Output
    stderr: ErrorOutput


class Listener(Protocol):
    def line_limit(self) -> int: ...

    def on_spawned(self) -> None: ...

    def on_room(self) -> None: ...

    def on_lost(self, problem: str, for_operators: str = "") -> None:
        """It cannot be used any more. This may be called again."""


class Child:
    """A thread of its own starts it and waits for it, so the event loop never blocks."""

    def __init__(self, command: Command, listener: Listener, on_line: Callable[[Line], Cost]) -> None:
        self._loop = asyncio.get_running_loop()
        self.gone: asyncio.Future[None] = self._loop.create_future()
        self.pipes: Pipes | None = None
        self.status: int | None = None
        self._command, self._listener, self._on_line = command, listener, on_line
        self._pid = 0
        self._is_ending = False
        self._timers: list[asyncio.TimerHandle] = []

    def start(self) -> None:
        spawning.prepare()
        try:
            threading.Thread(target=self._run, name="stdio-child", daemon=True).start()
        except RuntimeError:
            self._loop.call_soon(self._on_not_started, "the system allows no more threads")

    def end(self) -> None:
        """Close its input, and send SIGTERM and then SIGKILL if it stays."""
        if not self._is_ending:
            self._is_ending = True
            self._begin_to_end()

    def _begin_to_end(self) -> None:
        if self.pipes:
            wait = EXIT_SECONDS if self.pipes.stdin.was_read else 0  # one that is still starting would not notice
            self.pipes.stdin.close()
            self.pipes.stdout.discard()
            if self.status is None:
                self._after(wait, signal_group, self._pid, signal.SIGTERM)
                self._after(wait + EXIT_SECONDS, signal_group, self._pid, signal.SIGKILL)

    def _run(self) -> None:
        try:
            with spawning.running(self._command) as process:
                self._tell(self._on_spawned, process)
                self._tell(self._on_exit, process.wait())
                end_groups([process.pid], _ORPHAN_SECONDS, EXIT_SECONDS)
        except (OSError, ValueError) as error:
            self._tell(self._on_not_started, _explained(error, self._command))
        else:
            self._tell(self._on_group_ended)

    def _tell(self, callback: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _on_not_started(self, reason: str) -> None:
        self._listener.on_lost("could not be started", reason)
        self.gone.set_result(None)

    def _on_spawned(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        listener, self._pid = self._listener, process.pid
        self.pipes = Pipes(
            Input(process.stdin, listener.on_room, self._on_input_broken),
            Output(process.stdout, listener.line_limit, self._on_line, self._on_output_ended),
            ErrorOutput(process.stderr),
        )
        if self._is_ending:
            self._begin_to_end()
        else:
            listener.on_spawned()

    def _on_input_broken(self) -> None:
        if self.status is None:
            self._after(_STATUS_SECONDS, self._listener.on_lost, "closed its input")

    def _on_output_ended(self) -> None:
        if self.status is None:
            self._after(_STATUS_SECONDS, self._listener.on_lost, "closed its output")
        elif self.status < 0:
            self._listener.on_lost(f"was ended by signal {-self.status}")
        else:
            self._listener.on_lost(f"exited with status {self.status}")

    def _on_exit(self, status: int) -> None:
        assert self.pipes
        self.status = status
        for timer in self._timers:
            timer.cancel()
        self.pipes.stdout.finish()

    def _on_group_ended(self) -> None:
        if not self._is_ending:  # its last lines are still being read
            self._after(0.01, self._on_group_ended)
            return
        assert self.pipes
        self.pipes.stdout.close()
        self.pipes.stderr.close()
        self.gone.set_result(None)

    def _after(self, seconds: float, callback: Callable[..., object], *arguments: Any) -> None:
        self._timers.append(self._loop.call_later(seconds, callback, *arguments))


def _explained(error: OSError | ValueError, command: Command) -> str:
    if not isinstance(error, OSError):
        return "its command or its variables cannot be encoded"
    if isinstance(error, FileNotFoundError) and error.filename == command.program and "/" not in command.program:
        return f"{short_name(command.program)} is not on its PATH"
    return f"{short_name(str(error.filename or command.program))}: {error.strerror}"
