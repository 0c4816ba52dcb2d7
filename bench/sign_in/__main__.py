"""`python -m bench.sign_in`: run each authorization scenario, and fail if one that applies does not pass."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click

from bench.conformance import REVISIONS, SUITE, require_node
from mcpfw.util.text import visible

_SCENARIO_SECONDS = 120
_SCORED = re.compile(r"^  - (auth/\S+)$", re.MULTILINE)
_ANY = re.compile(r"^  - (auth/\S+) \[", re.MULTILINE)
_NOT_SUPPORTED = {
    "auth/2025-03-26-oauth-endpoint-fallback": "an issuer with no metadata, which cannot show that it supports PKCE",
    "auth/client-credentials-jwt": "an extension: a client that signs with a private key",
    "auth/enterprise-managed-authorization": "an extension: token exchange at a company's identity provider",
    "auth/dpop": "an extension: tokens that are bound to a key",
    "auth/dpop-nonce": "an extension: tokens that are bound to a key",
    "auth/wif-jwt-bearer": "an extension: workload identity federation",
}


@click.command()
@click.argument("scenarios", nargs=-1)
def main(scenarios: tuple[str, ...]) -> None:
    """Run the suite's authorization scenarios, or only these SCENARIOS."""
    require_node()
    groups = {revision: _listed(_SCORED, "--requirements", revision) for revision in REVISIONS}
    unscored = [name for name in _listed(_ANY) if not any(name in group for group in groups.values())]
    failures = 0
    for revision, names in [*groups.items(), (None, [name for name in unscored if name not in _NOT_SUPPORTED])]:
        chosen = [name for name in names if name in scenarios or not scenarios]
        passed = sum(_passes(name, revision) for name in chosen)
        click.echo(f"{revision or 'Not scored'}: {passed} of {len(chosen)} scenarios pass")
        failures += len(chosen) - passed
    for name in unscored:
        if name in _NOT_SUPPORTED and not scenarios:
            click.echo(f"Not run: {name} ({_NOT_SUPPORTED[name]})")
    if failures:
        raise click.ClickException(f"scenarios that failed: {failures}")


def _listed(pattern: re.Pattern[str], *options: str) -> list[str]:
    output = _suite("list", "--client", *options).stdout
    if not (names := pattern.findall(output)):
        raise click.ClickException(f"the suite lists no scenario (it needs Node 22): {visible(output[-500:])}")
    return names


def _passes(scenario: str, revision: str | None) -> bool:
    client = f"{shlex.quote(sys.executable)} -m bench.sign_in.client"
    options = ["--timeout", str(1000 * _SCENARIO_SECONDS), *(["--spec-version", revision] if revision else [])]
    run = _suite("client", "--command", client, "--scenario", scenario, *options)
    if has_passed := "OVERALL: PASSED" in run.stdout:  # the status is 0 for a scenario that it skips, too
        click.echo(f"  passed  {scenario}")
    else:
        click.echo("\n".join([f"  FAILED  {scenario}", *map(visible, run.stdout.splitlines())]))
    return has_passed


def _suite(*arguments: str) -> subprocess.CompletedProcess[str]:
    preload = f'--require "{Path(__file__).with_name("loopback.cjs")}"'
    return subprocess.run(
        ["npx", "--yes", SUITE, *arguments],
        env={**os.environ, "NO_COLOR": "1", "NODE_OPTIONS": preload},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=2 * _SCENARIO_SECONDS,
        check=False,
    )


if __name__ == "__main__":
    main()
