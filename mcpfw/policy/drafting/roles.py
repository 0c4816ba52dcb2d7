"""A tool's part in flow control. Each text is a note for the reviewer, and never quotes the server."""

from typing import Any, NamedTuple

from mcpfw.policy.drafting.powers import runs_code
from mcpfw.policy.drafting.reads import judge_for_work, may_only_read
from mcpfw.policy.drafting.retrieving import retrieved_urls
from mcpfw.policy.drafting.schemas import Place
from mcpfw.policy.drafting.sending import destination_keys, destroys, how_it_sends, only_posts
from mcpfw.policy.drafting.topics import is_public_web, outside_text, path_arguments, stays_local
from mcpfw.policy.model import Decision


class Role(NamedTuple):
    untrusted: str | None
    private: str | None
    guard: str | None
    to: list[str]
    urls: list[Place]  # what it retrieves, if it does nothing else
    paths: list[Place]  # the files that it may write


def role_of(tool: dict[str, Any], server: str | None) -> Role:
    """The server's name counts as a part of the tool's, as in `mail/search`."""
    server, decision = server or "", judge_for_work(tool)[0]
    urls = retrieved_urls(tool) if decision is Decision.APPROVAL_REQUIRED else []
    is_public = is_public_web(tool, server, retrieves=bool(urls))
    # A web search that waits only for a person to confirm its name should work as one once it is allowed.
    reads = decision is Decision.ALLOW or bool(urls) or (is_public and may_only_read(tool))
    private = "it reads your data" if reads else "its reply can hold your data, as a diff or an error does"
    if reads and is_public:
        private = ""
    if urls:
        guard, to = "a URL can carry data out", list(dict.fromkeys(".".join(url.keys) for url in urls))
    else:
        guard = "" if reads or stays_local(tool, server) else _why_guarded(tool)
        to = destination_keys(tool) if guard and not runs_code(tool) else []
    paths = [] if reads or decision is Decision.DENY else [argument.place for argument in path_arguments(tool)]
    untrusted = None if only_posts(tool) else outside_text(tool, server)
    return Role(untrusted, private or None, guard or None, to, [url.place for url in urls], paths)


def _why_guarded(tool: dict[str, Any]) -> str:
    if sends := how_it_sends(tool):
        return sends
    if runs_code(tool):
        return "it runs a query or code that the caller writes"
    return "it may destroy something remote" if destroys(tool) else "it may send, or change something remote"
