"""A plugin that cannot work stops start-up with the reason."""

import pytest

from mcpfw.plugin import Pass, RequestFilter
from mcpfw.util.errors import ConfigError
from tests.support.plugins import install_entry_points, policy_with


class Fine(RequestFilter):
    def on_request(self, call):
        return Pass()


class Misspelt(RequestFilter):
    def on_requests(self, call): ...


class WrongArguments(RequestFilter):
    def on_request(self, call, reply): ...


class AsyncAndBlocking(RequestFilter):
    blocking = True

    async def on_request(self, call): ...


class BadSignal(Fine):
    signals = frozenset({"Not a name"})


class ManySignals(Fine):
    signals = frozenset(f"signal_{number}" for number in range(65))


class Unwilling(Fine):
    def __init__(self, setup):
        raise ValueError("its list is empty")


@pytest.mark.parametrize(
    "target, choice, reason",
    [
        (f"{__name__}:Fine", {"name": "mien"}, "no filter named mien"),
        (f"{__name__}:Fine", {"options": {"colour": "red"}}, "options.*colour"),
        ("no_such_module:Fine", {}, "ModuleNotFoundError"),
        ("mcpfw.plugin:ResponseFilter", {}, "subclass of mcpfw.plugin.RequestFilter"),
        (f"{__name__}:Misspelt", {}, "no hook on_request"),
        (f"{__name__}:WrongArguments", {}, "its hook must be"),
        (f"{__name__}:AsyncAndBlocking", {}, "for a plain hook"),
        (f"{__name__}:BadSignal", {}, "names in lower case"),
        (f"{__name__}:ManySignals", {}, "more than 64"),
        (f"{__name__}:Unwilling", {}, "its list is empty"),
    ],
)
async def test_start_up_stops(firewall, monkeypatch, tmp_path, target, choice, reason):
    install_entry_points(monkeypatch, tmp_path, f"[mcpfw.request_filters]\nmine = {target}\n")
    with pytest.raises(ConfigError, match=reason):
        await firewall(policy_with({"name": "mine", **choice}))
