"""The options of each command that can sign in to a server."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import click

_OPTIONS = (
    click.option("--no-browser", is_flag=True, help="For an OAuth sign-in: print its link, and wait."),
    click.option("--each-caller", is_flag=True, help="Have each caller sign in to the server separately."),
    click.option("--client-id", metavar="ID", help="An OAuth client of your own, or its metadata document's URL."),
    click.option("--client-secret-from", metavar="VARIABLE", help="The variable that holds that client's secret."),
    click.option("--redirect-url", metavar="URL", help="The loopback address that is registered for that client."),
    click.option(
        "--scope", metavar="'SCOPE ...'", help="The OAuth scopes to ask for, in place of the server's choice."
    ),
)


@dataclass(frozen=True)
class SignInOptions:
    no_browser: bool = False
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)  # as in the servers file, but a secret as it is

    @property
    def keys_for_new_server(self) -> dict[str, str]:
        return {"sign_in": "one_user", **self.keys} if self.keys else {}


def with_sign_in_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as `sign_in`."""

    @wraps(command)
    def collect(
        *,
        no_browser: bool,
        each_caller: bool,
        client_id: str | None,
        client_secret_from: str | None,
        redirect_url: str | None,
        scope: str | None,
        **others: Any,
    ) -> None:
        secret = os.environ.get(client_secret_from or "", "").strip()
        if client_secret_from and not secret:
            raise click.UsageError("--client-secret-from takes the name of a variable that is set in your environment")
        keys = {
            "sign_in": "each_caller" if each_caller else None,
            "oauth_client_id": client_id,
            "oauth_client_secret": secret,
            "oauth_redirect_url": redirect_url,
            "oauth_scope": scope,
        }
        given = {key: text for key, value in keys.items() if (text := (value or "").strip())}
        command(sign_in=SignInOptions(no_browser, given), **others)

    for option in reversed(_OPTIONS):
        collect = option(collect)
    return collect


def as_settings(keys: Mapping[str, str]) -> dict[str, str]:
    """Keys of the servers file, under the names that they have for a single server."""
    return {f"UPSTREAM_{key.upper()}": value for key, value in keys.items()}
