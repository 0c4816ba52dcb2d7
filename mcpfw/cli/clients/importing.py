"""The steps of `mcpfw init --from`, and what it tells the user."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from mcpfw.cli.clients.document import Document
from mcpfw.cli.clients.entries import Entry
from mcpfw.cli.clients.formats import ANY_CLIENT, CLIENTS, Client, client_of
from mcpfw.cli.clients.own_address import OwnAddresses
from mcpfw.cli.clients.plan import Candidate, Plan, plan_import
from mcpfw.cli.clients.rewriting import copy_path, encoded, new_entry, replace_original, write_private
from mcpfw.cli.environment import firewall_addresses
from mcpfw.cli.folder import POLICY_FILE_NAME
from mcpfw.cli.servers.creating import CATALOGS_FOLDER, FILE_NAMES, catalog_file, create_folder
from mcpfw.cli.servers.listing import Pinning, pin_servers, store_sign_ins
from mcpfw.cli.servers.summary import print_new_folder, print_pinned
from mcpfw.cli.terminal import warn
from mcpfw.config.envfile import ENV_FILE_NAME, read_env
from mcpfw.config.servers import SERVERS_FILE_NAME, ServersFile
from mcpfw.config.variables import names_a_secret
from mcpfw.policy.drafting.profiles import Profile
from mcpfw.protocol.paths import DEFAULT_SERVER, MCP_PATH
from mcpfw.upstream.discovery import FetchError
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible

_SHORTEST_MASKED = 4
_SHORTEST_REPORTED = 8  # a shorter value may well be in the file by chance


def import_servers(
    path: Path, client_name: str | None, profile: Profile, *, write: bool, force: bool, no_browser: bool
) -> None:
    folder, environ = Path.cwd(), dict(os.environ)
    document = Document.read(Path(os.path.abspath(path.expanduser())))  # noqa: PTH100 - a link's name tells the client
    client = CLIENTS[client_name] if client_name else client_of(document)
    agents_url, operators_url = firewall_addresses(folder, environ)
    plan = plan_import(document, client, OwnAddresses(folder, environ), environ)
    copy = copy_path(folder, client, document.path, is_toml=document.is_toml)
    _check_folder(folder, document.path, copy, plan, force=force)
    _print_plan(document, client, plan)
    _warn_of_folder(folder, plan)

    servers = [candidate.server for candidate in plan.candidates]
    pinned = [_masked(pinning) for pinning in pin_servers(servers, folder, environ, no_browser=no_browser)]
    imported = [candidate for candidate, pinning in zip(plan.candidates, pinned, strict=True) if pinning.listing]
    if not imported:
        for candidate, pinning in zip(plan.candidates, pinned, strict=True):
            warn(f"{candidate.entry.title} is left out: {pinning.problem}")
        raise click.ClickException(visible(f"no server of {document.path} could be imported, so nothing is written"))

    # Read again, since a client that is running may have saved its file meanwhile.
    current = Document.read(document.path)
    if any(current.at(*candidate.entry.keys) != candidate.entry.value for candidate in imported):
        raise ConfigError(f"{document.path}: a server's entry changed meanwhile; run the command again")
    urls = {candidate.entry.keys: f"{agents_url}{MCP_PATH}/{candidate.server.name}" for candidate in imported}
    text = current.with_entries({keys: new_entry(current.at(*keys), client, url) for keys, url in urls.items()})
    content = encoded(text, document.path.read_bytes())

    written = create_folder(folder, pinned, environ, profile, overwrite=force)
    print_pinned(folder, pinned, environ, folder / POLICY_FILE_NAME)
    print_new_folder(written, operators_url)  # before anything else can fail, since the tokens are shown only once
    store_sign_ins(pinned)
    copy.unlink(missing_ok=True)
    write_private(copy, content)
    failed = [candidate.entry for candidate in plan.candidates if candidate not in imported]
    _warn_of_the_rest(imported, failed + [entry for entry, _ in plan.left_out], text)
    _install(document.path, copy, content, client, write=write)


def _check_folder(folder: Path, original: Path, copy: Path, plan: Plan, *, force: bool) -> None:
    names = [*FILE_NAMES, copy.name, *(catalog_file(candidate.server.name) for candidate in plan.candidates)]
    present = [name for name in names if os.path.lexists(folder / name)]
    if any((folder / name).exists() and (folder / name).samefile(original) for name in present):
        raise ConfigError(f"{original} has the name of one of the firewall's own files; use another folder")
    pointed_at = {name for _, name in plan.behind_firewall}
    if pointed_at and (in_use := sorted(pointed_at & _served(folder))):
        raise ConfigError(
            f"{original} already points at this folder's {', '.join(in_use)}, whose settings and secrets a new import "
            "would lose; use `mcpfw servers add` for another server, or import the backup with --force"
        )
    if present and not force:
        shown = dict.fromkeys(f"{CATALOGS_FOLDER}/" if "/" in name else name for name in present)
        advice = "add to it with `mcpfw servers add`, use another folder, or replace it with --force"
        raise ConfigError(f"this folder already has {', '.join(shown)}; {advice}")


def _served(folder: Path) -> set[str]:
    """The names of the servers that the folder has now."""
    stored = read_env(folder / ENV_FILE_NAME)
    if "UPSTREAM_MCP_URL" in stored:
        return {DEFAULT_SERVER}
    path = folder / (stored["SERVERS_PATH"].value if "SERVERS_PATH" in stored else SERVERS_FILE_NAME)
    return set(ServersFile.read(path).entries) if path.exists() else set()


def _print_plan(document: Document, client: Client, plan: Plan) -> None:
    whose = "" if client is ANY_CLIENT else f" ({client.title})"
    click.echo(visible(f"Reading {document.path}{whose}."))
    for entry in plan.disabled:
        click.echo(f"{entry.title} is skipped: it is disabled. If you enable it, it will bypass the firewall.")
    for entry, _ in plan.behind_firewall:
        click.echo(f"{entry.title} is skipped: it already points at this firewall.")
    for entry, problem in plan.left_out:
        warn(f"{entry.title} is left out: {problem}")
    for key, heading in ("command", "run these commands, with your rights"), ("url", "connect to"):
        if chosen := [candidate for candidate in plan.candidates if key in candidate.server.entry]:
            click.echo(f"\nTo list their tools, mcpfw will {heading}:")
            for candidate in chosen:
                click.echo(visible(f"  {_described(candidate)}"))
    click.echo()


def _described(candidate: Candidate) -> str:
    """As in the servers file, where each secret is a variable's name."""
    entry, name = candidate.server.entry, candidate.server.name
    title = name if candidate.entry.title == name else f'{name}, from "{candidate.entry.title}"'
    if "url" in entry:
        return f"{title}: {entry['url']}"
    # Variables such as NODE_OPTIONS decide what a command runs, too.
    details = [f"in {entry['cwd']}"] if "cwd" in entry else []
    details += [f"with {', '.join(entry['env'])}"] if "env" in entry else []
    line = shlex.join([entry["command"], *entry.get("args", ())])
    return f"{title}: {line}" + (f"  ({', '.join(details)})" if details else "")


def _warn_of_folder(folder: Path, plan: Plan) -> None:
    here, home = folder.resolve(), Path.home().resolve()
    projects = {candidate.entry.project.resolve() for candidate in plan.candidates if candidate.entry.project}
    project = next((project for project in sorted(projects - {home}) if here.is_relative_to(project)), None)
    if plan.candidates and (here == home or project):
        place = f"in the project {project}" if project else "your home folder"
        warn(
            f"this folder is {place}, so the firewall's keys will lie where agents work, and stdio servers will be "
            "denied arguments that name this folder; give the firewall a folder of its own, such as ~/.mcpfw"
        )


def _masked(pinning: Pinning) -> Pinning:
    """A server that fails may print its arguments or its environment."""
    problem = pinning.problem
    for name, value in sorted(pinning.server.variables.items(), key=lambda variable: -len(variable[1])):
        if problem and len(value) >= _SHORTEST_MASKED:
            problem = problem.replace(visible(value), f"${{{name}}}")
    return replace(pinning, failure=FetchError(problem) if problem else None)


def _warn_of_the_rest(imported: Sequence[Candidate], direct: Sequence[Entry], text: str) -> None:
    for candidate in imported:
        for note in candidate.launch.notes:
            warn(f"{candidate.server.name}: {note}")
        if names := _still_in(text, candidate.server.variables):
            warn(f"the client's new configuration still holds {names}, in a comment or another entry; remove it there")
    needed = {r.name for candidate in imported for r in candidate.launch.references() if r.default is None} - {"HOME"}
    if needed:
        warn(f"`mcpfw serve` needs {', '.join(sorted(needed))} in its environment or in .env; no value is saved")
    if direct:
        warn(
            f"calls to these servers bypass the firewall: {', '.join(entry.title for entry in direct)}. "
            "They are unchanged in the client's new configuration; remove them there, or use `mcpfw servers add`"
        )


def _still_in(text: str, variables: Mapping[str, str]) -> str:
    found = [name for name, value in variables.items() if len(value) >= _SHORTEST_REPORTED and value in text]
    return ", ".join(f"the value of {name}" for name in found if names_a_secret(name))


def _install(original: Path, copy: Path, content: bytes, client: Client, *, write: bool) -> None:
    click.echo(f"The new configuration for {client.title} is in {copy.name}.")
    if write:
        try:
            backup = replace_original(original, content)
        except OSError as error:
            raise ConfigError(f"{original}: cannot be replaced: {error.strerror}; copy {copy.name} over it") from None
        click.echo(visible(f"Replaced {original} with it."))
        click.echo(visible(f"The backup {backup} still holds the secrets: delete it once all works."))
    else:
        click.echo(visible(f"{original} is unchanged, and still holds the secrets. To use the firewall, replace it:"))
        click.echo(visible(f"  {shlex.join(['cp', copy.name, str(original)])}"))
    click.echo(f"\nRun `mcpfw serve` in this folder, and restart {client.title}.")
