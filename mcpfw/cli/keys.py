"""`mcpfw keys`."""

import os
import secrets
from datetime import UTC, datetime, timedelta

import click

_CURRENT = "APPROVAL_SIGNING_KEY"
_PREVIOUS = "APPROVAL_PREVIOUS_SIGNING_KEY"
_END = "APPROVAL_PREVIOUS_KEY_EXPIRES_AT"
# Tells a staged key from a retired one, which must never sign again. The daemon does not read it.
_STAGED = "MCPFW_STAGED_KEY_ID"

_TIME_TO_RESTART = timedelta(days=1)  # a firewall signs with the old key until it restarts
_STAGED_FOR = timedelta(days=6)  # inside the bound on a previous key, even by a replica's slow clock


@click.group()
def keys() -> None:
    """Change the key that signs approvals, or the one that encrypts OAuth tokens."""


@keys.command()
@click.option("--stage", is_flag=True, help="For replicas, first: add a fresh key that only verifies.")
@click.option("--swap", is_flag=True, help="For replicas, second: let the staged key sign.")
@click.option("--force", is_flag=True, help="Drop a previous or staged key that is still in force.")
@click.option("--tokens", is_flag=True, help="Rotate the key that encrypts the OAuth tokens of servers.")
def rotate(stage: bool, swap: bool, force: bool, tokens: bool) -> None:
    """Put a fresh signing key in .env. The old one verifies until all that it signed has expired."""
    from mcpfw.cli.stored import env_file, warn_of_overrides
    from mcpfw.config.envfile import given_values, read_env, update_env
    from mcpfw.config.keyring import SigningKey
    from mcpfw.config.settings import ApprovalSettings, load_settings

    if swap and (stage or force):
        raise click.UsageError("--swap takes no other option")
    if tokens:
        from mcpfw.cli.token_keys import rotate_token_key

        rotate_token_key(stage=stage, swap=swap)
        return
    path, now = env_file(), datetime.now(UTC)
    given = given_values(os.environ, read_env(path))
    if in_files := [f"{name}_FILE" for name in (_CURRENT, _PREVIOUS) if f"{name}_FILE" in given]:
        raise click.ClickException(
            f"{in_files[0]} is set, and this command changes only .env; move the current key to the file that "
            f"{_PREVIOUS}_FILE names, put a new one (openssl rand -hex 32) in its place, "
            f"set {_END}={_iso(now + _TIME_TO_RESTART)}, and restart"
        )
    # The keys are the file's. The lifetimes are those that the daemon would have.
    environ = {name: value for name, value in os.environ.items() if name not in (_CURRENT, _PREVIOUS, _END)}
    settings = load_settings(environ, path.parent, ApprovalSettings)
    current, previous = settings.approval_signing_key, settings.approval_previous_signing_key
    if not current:
        raise click.ClickException(f"{path} has no {_CURRENT} to rotate; change the key where it is set")
    end, mark = settings.approval_previous_key_expires_at or now, read_env(path).get(_STAGED)
    staged = previous if previous and mark and mark.value == SigningKey(previous).id else None
    longest_life = timedelta(seconds=settings.approval_queue_seconds + settings.approval_max_ttl_seconds)

    if swap:
        if not staged:
            raise click.ClickException("no key is staged; run `mcpfw keys rotate --stage` first")
        if end < now + _TIME_TO_RESTART:
            raise click.ClickException("the staged key ends within a day, or has ended; run --stage --force again")
    elif previous and end > now and not force:
        kind, advice = ("staged", "use --swap") if staged else ("previous", "wait until then")
        raise click.ClickException(f"the {kind} key is in force until {_iso(end)}; {advice}, or drop it with --force")

    fresh = staged if swap and staged else secrets.token_hex(32)
    signs, verifies = (current, fresh) if stage else (fresh, current)
    until = _iso(now + (_STAGED_FOR if stage else _TIME_TO_RESTART + longest_life))
    marks = {_STAGED: SigningKey(fresh).id if stage else ""} if stage or mark else {}
    update_env(path, {_CURRENT: signs, _PREVIOUS: verifies, _END: until, **marks})
    click.echo(f"Key {SigningKey(signs).id} signs. Key {SigningKey(verifies).id} only verifies, until {until}.")
    if stage or swap:
        click.echo(f"Give every replica {_CURRENT}, {_PREVIOUS} and {_END} from .env.")
    then = "Restart them all, then run `mcpfw keys rotate --swap`." if stage else "Restart the firewall within a day."
    click.echo(then)
    warn_of_overrides([_CURRENT, _PREVIOUS, _END])


def _iso(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
