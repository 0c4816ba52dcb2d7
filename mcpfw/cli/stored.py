"""Commands that change settings in this folder's `.env`."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from mcpfw.cli.terminal import warn
from mcpfw.config.envfile import ENV_FILE_NAME


def env_file() -> Path:
    path = Path.cwd() / ENV_FILE_NAME
    if not path.is_file():
        raise click.ClickException(f"this folder has no {ENV_FILE_NAME}; go to the folder that `mcpfw init` set up")
    return path


def warn_of_overrides(names: Iterable[str]) -> None:
    for name in names:
        if name in os.environ:  # an empty one wins too
            warn(f"{name} is set in your environment, which wins over .env; unset it before `mcpfw serve`")
