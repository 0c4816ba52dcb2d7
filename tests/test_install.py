"""The package works where its source tree is not: built into a wheel, or installed from a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.support.programs import need

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CARD = "4" + "1" * 15
RELEASE_A_REPLY = """
import asyncio, pathlib, sys
from mcpfw import testing
from mcpfw.chain.replies import Inspection
from mcpfw.app.offline import empty_catalog, ruleset_of
from mcpfw.policy.load import load_policy

chain = ruleset_of(load_policy(pathlib.Path("policy.yaml")), empty_catalog()).replies
reply = asyncio.run(chain.inspect(testing.call("search"), testing.reply(sys.argv[1]), Inspection()))
print(reply.result["content"][0]["text"])
"""


def run(*command, cwd):
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environ, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The package's files as they are now, committed or not."""
    copy = tmp_path / "source"
    for name in ("mcpfw", "filters"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    # By way of the source archive, so that a file missing from either shows.
    run(sys.executable, "-m", "build", "--outdir", source.parent / "dist", cwd=source)
    (built,) = source.parent.glob("dist/*.whl")
    return built


def git_url(source):
    git = need("git")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--message", "Snapshot"]):
        run(git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_demo_and_a_plugin_run_from_a_clean_install(package, source, tmp_path):
    environment = tmp_path / "venv"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    pip = (sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check")
    plugins = [source / "filters" / "payment_cards"] if package is wheel else []  # once is enough
    install = (*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt")
    if package is git_url:  # the wheel shows that the dependencies install, so these are borrowed
        (site,) = environment.glob("lib/*/site-packages")
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        install += ("--no-deps", "--ignore-installed")
    run(*install, package(source), *plugins, cwd=tmp_path)
    shutil.rmtree(source)

    assert "All 8 steps went as expected" in run(environment / "bin" / "mcpfw", "demo", cwd=tmp_path)
    assert list(environment.glob("lib/*/site-packages/mcpfw_filters"))
    assert not list(environment.glob("lib/*/site-packages/filters"))
    for name in ("mcpfw", "mcpfw_filters"):
        assert list(environment.glob(f"lib/*/site-packages/{name}/py.typed"))
    assert ("payment-cards" in run(environment / "bin" / "mcpfw", "filters", cwd=tmp_path)) == bool(plugins)
    if plugins:
        for policy, released in [("", CARD), ("filters: [{name: payment-cards}]", "[REDACTED:payment_card]")]:
            (tmp_path / "policy.yaml").write_text(f'version: "1"\n{policy}\n')
            assert run(python, "-c", RELEASE_A_REPLY, CARD, cwd=tmp_path).strip() == released


def test_the_readme_names_the_pythons_that_install():
    allowed = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(40)))
    assert f"Python {allowed[0]} to {allowed[-1]} " in (ROOT / "README.md").read_text()


def test_the_pyjwt_that_accepts_part_of_an_issuer_cannot_be_installed():
    [pyjwt] = [each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "pyjwt"]
    assert "2.10.0" not in pyjwt.specifier
