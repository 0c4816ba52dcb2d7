"""Installs filter classes as pip would: a dist-info folder on `sys.path`, with real entry points."""

import json

from mcpfw.plugin import RequestFilter, ResponseFilter
from tests.support.defaults import POLICY

GROUPS = {RequestFilter: "mcpfw.request_filters", ResponseFilter: "mcpfw.response_filters"}


def install(monkeypatch, folder, filters, package="test-plugins"):
    """`filters` maps a name to a class that stands at the top level of its module. For an in-process firewall."""
    sections = [
        f"[{group}]\n"
        + "".join(f"{name} = {k.__module__}:{k.__name__}\n" for name, k in filters.items() if issubclass(k, base))
        for base, group in GROUPS.items()
    ]
    install_entry_points(monkeypatch, folder, "\n".join(sections), package)


def install_entry_points(monkeypatch, folder, entry_points, package="test-plugins"):
    """A `package` that is already installed is hidden by this one."""
    info = folder / f"{package.replace('-', '_')}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)
    monkeypatch.syspath_prepend(folder)


def policy_with(*choices):
    """The default policy, with these entries in its `filters` list."""
    return f"{POLICY}filters: {json.dumps(choices)}\n"
