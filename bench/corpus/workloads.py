"""Ordinary work for each server. Files and commits are drawn at random."""

import json
import re
import subprocess
import zoneinfo
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from bench.corpus.recording import recorded

_MEDIA = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".wav", ".mp3", ".ogg"}
_MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class Job:
    command: str
    calls: int
    trees: tuple[Path, ...]
    repositories: tuple[Path, ...]
    browser: str
    out: Path
    random: Random

    def files(self, tree: Path, count: int, pattern: str = "*") -> list[Path]:
        """Text and media files, each at most once, relative to `tree`."""
        paths = sorted(tree.rglob(pattern))
        self.random.shuffle(paths)
        usable = (path.relative_to(tree) for path in paths if ".git" not in path.parts and _is_readable(path))
        return [path for _, path in zip(range(count), usable, strict=False)]

    def passages(self, count: int) -> list[str]:
        texts = [
            (tree / path).read_text("utf-8", "replace")
            for tree in self.trees
            for path in self.files(tree, count, "*.md")
        ]
        passages = [part[:2000] for text in texts for part in text.split("\n\n") if len(part) > 60]
        return self.random.sample(passages, min(count, len(passages)))


def _is_readable(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not 0 < path.stat().st_size <= _MAX_FILE_BYTES:
        return False
    with path.open("rb") as file:
        return path.suffix in _MEDIA or (path.suffix != ".gz" and b"\0" not in file.read(2048))


async def filesystem(job: Job) -> None:
    for tree in job.trees:
        async with recorded("filesystem", [job.command, "."], job.out, folder=tree) as session:
            for index, path in enumerate(job.files(tree, job.calls // len(job.trees))):
                tool = "read_media_file" if path.suffix in _MEDIA else "read_text_file"
                await session.call_tool(tool, {"path": str(path)})
                if index % 20 == 0:
                    await session.call_tool("get_file_info", {"path": str(path)})
                    await session.call_tool("list_directory_with_sizes", {"path": str(path.parent)})
                if index % 50 == 0:
                    await session.call_tool("read_text_file", {"path": f"{path}.orig"})
                    if len(path.parts) > 2:
                        await session.call_tool("directory_tree", {"path": str(path.parent)})


async def git(job: Job) -> None:
    for repository in job.repositories:
        listing = subprocess.run(["git", "rev-list", "HEAD"], cwd=repository, capture_output=True, check=True)
        commits = listing.stdout.decode().split()
        async with recorded("git", [job.command], job.out, folder=repository) as session:
            await session.call_tool("git_status", {"repo_path": "."})
            await session.call_tool("git_branch", {"repo_path": ".", "branch_type": "all"})
            for count in (1, 10, 50):
                await session.call_tool("git_log", {"repo_path": ".", "max_count": count})
            for commit in job.random.sample(commits, min(len(commits), job.calls // len(job.repositories))):
                await session.call_tool("git_show", {"repo_path": ".", "revision": commit})


async def memory(job: Job) -> None:
    with TemporaryDirectory(prefix="mcpfw-corpus-") as folder:
        env = {"MEMORY_FILE_PATH": f"{folder}/memory.jsonl"}
        async with recorded("memory", [job.command], job.out, env=env) as session:
            for index, passage in enumerate(job.passages(job.calls // 2)):
                note = {"name": f"note {index}", "entityType": "note", "observations": passage.splitlines()}
                await session.call_tool("create_entities", {"entities": [note]})
                await session.call_tool("search_nodes", {"query": max(passage.split(), key=len, default="note")})
            await session.call_tool("read_graph", {})


async def time(job: Job) -> None:
    zones = sorted(zoneinfo.available_timezones())
    async with recorded("time", [job.command, "--local-timezone", "UTC"], job.out) as session:
        for index in range(job.calls // 2):
            source, target = job.random.sample(zones, 2)
            await session.call_tool("get_current_time", {"timezone": source})
            moment = f"{index % 25:02}:30"  # an hour of 24 gives the server's error
            await session.call_tool(
                "convert_time", {"source_timezone": source, "time": moment, "target_timezone": target}
            )


async def everything(job: Job) -> None:
    # Left out: the tool that fetches a URL, and the one that prints the environment.
    async with recorded("everything", [job.command, "stdio"], job.out) as session:
        await session.list_prompts()
        await session.list_resource_templates()
        await session.get_prompt("simple-prompt")
        for resource in (await session.list_resources()).resources:
            await session.read_resource(resource.uri)
        await session.call_tool("get-tiny-image", {})
        for kind in ("error", "success", "debug"):
            await session.call_tool("get-annotated-message", {"messageType": kind, "includeImage": True})
        for city in ("New York", "Chicago", "Los Angeles"):
            await session.call_tool("get-structured-content", {"location": city})
        for count in range(1, 11):
            await session.call_tool("get-resource-links", {"count": count})
            for kind in ("Text", "Blob"):
                await session.call_tool("get-resource-reference", {"resourceType": kind, "resourceId": count})
        for passage in job.passages(job.calls):
            await session.call_tool("echo", {"message": passage})


class _Pages(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Content-Security-Policy", "default-src 'self' data: 'unsafe-inline'")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def _served(tree: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Pages, directory=str(tree))) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


async def playwright(job: Job) -> None:
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    launch = {"executablePath": job.browser, "headless": True, "args": offline}
    config = job.out / "playwright.json"
    config.write_text(json.dumps({"browser": {"browserName": "chromium", "isolated": True, "launchOptions": launch}}))
    pages = [(tree, page) for tree in job.trees for page in job.files(tree, job.calls, "*.html")]
    # A page that refreshes may lead the browser elsewhere.
    pages = [(tree, page) for tree, page in pages if not re.search(rb"(?i)refresh", (tree / page).read_bytes())]
    pages = job.random.sample(pages, min(len(pages), job.calls // 3))
    for tree in dict.fromkeys(tree for tree, _ in pages):
        with _served(tree) as origin:
            command = [job.command, "--config", str(config), "--allowed-origins", origin]
            async with recorded("playwright", command, job.out) as session:
                for page in (page for root, page in pages if root == tree):
                    await session.call_tool("browser_navigate", {"url": f"{origin}/{page}"})
                    await session.call_tool("browser_snapshot", {})
                    await session.call_tool("browser_take_screenshot", {"type": job.random.choice(("png", "jpeg"))})


# Each server's usual command, its work, and its share of the calls.
SERVERS: dict[str, tuple[str, Callable[[Job], Coroutine[Any, Any, None]], float]] = {
    "filesystem": ("mcp-server-filesystem", filesystem, 0.76),
    "git": ("mcp-server-git", git, 0.08),
    "memory": ("mcp-server-memory", memory, 0.08),
    "everything": ("mcp-server-everything", everything, 0.04),
    "time": ("mcp-server-time", time, 0.02),
    "playwright": ("playwright-mcp", playwright, 0.02),
}
