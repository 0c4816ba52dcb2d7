import os
import shutil

import pytest


def need(program):
    """The path of `program`. Without it the test skips, or fails when CI is set."""
    path = shutil.which(program)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
    return path
