"""The code in docs/plugins.md works as it is printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mcpfw import plugin, testing
from tests.support.defaults import POLICY

GUIDE = (Path(__file__).parent.parent / "docs" / "plugins.md").read_text()


@pytest.fixture
def folder(tmp_path):
    for code, name in re.findall(r"```(?:python|toml)\n(# (\S+)\n.*?)```", GUIDE, re.DOTALL):
        (tmp_path / name).write_text(code)
    return tmp_path


def test_its_test_passes(folder):
    environ = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, env=environ, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr


async def test_its_package_installs_and_its_policy_switches_it_on(folder, firewall, monkeypatch):
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", "site", "."], cwd=folder, check=True)
    monkeypatch.syspath_prepend(folder / "site")
    (switch,) = re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)
    fw = await firewall(POLICY + switch)
    outside = await fw.client.call("send_email", {"to": "sales@example.org"})
    inside = await fw.client.call("send_email", {"to": "sales@example.com"})
    assert outside.refusal == (200, -31040) and b"mail must stay inside" in outside.body
    assert inside.refusal == (200, -31041)  # the policy's own wish for approval


def test_its_reference_has_every_public_name():
    reference = GUIDE.partition("## Reference")[2]
    names = [*plugin.__all__, *testing.__all__]
    assert [name for name in names if not re.search(rf"`(await )?{name}\b", reference)] == []


def test_its_counting_example_runs(folder):
    [example] = re.findall(r"```python\n(from mail_quota .*?)```", GUIDE, re.DOTALL)
    done = subprocess.run([sys.executable, "-c", example], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
