"""The filter API is what docs/plugins.md says: no more is needed, and nothing in it can change the firewall."""

import ast
import re
from pathlib import Path

import pytest

import mcpfw_filters
from mcpfw import plugin, testing
from mcpfw.chain import filter_state, setup
from mcpfw.plugin import Pass, Refuse, RequestFilter, ResponseFilter
from mcpfw.scanning.injection import InjectionScanner
from tests.support.defaults import TOOLS
from tests.support.plugins import install, policy_with

REFERENCE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text().partition("## Reference")[2]
DOCUMENTED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", REFERENCE))))
SETUP_PARTS = [
    setup.ReadOnlyPolicy,
    setup.ReadOnlyCatalog,
    setup.SecretSearch,
    filter_state.FilterState,
    InjectionScanner,
]
PYTHONS_OWN = {name for kind in (str, bytes, list, set, dict, re) for name in dir(kind)} | {"sha256", "hexdigest"}
SETUPS = []


class Keeper(RequestFilter):
    def on_request(self, call):
        SETUPS.append(self.setup)
        return Pass()


class OwnSecretFilter(ResponseFilter):
    def on_response(self, call, reply):
        found = self.setup.secrets.scan(call, reply)
        return Refuse(reason=f"mine: {found[0].detector} at {found[0].path[-1]}") if found else Pass()


@pytest.mark.parametrize("path", sorted(Path(mcpfw_filters.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_the_filters_outside_the_core_use_only_documented_members(path):
    tree = ast.parse(path.read_bytes())
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    used = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert used - own - PYTHONS_OWN - DOCUMENTED == set()


@pytest.mark.parametrize("part", SETUP_PARTS)
def test_setup_has_no_public_member_that_is_not_documented(part):
    assert {name for name in dir(part) if not name.startswith("_")} <= DOCUMENTED


async def test_a_plugin_cannot_change_the_catalog_or_the_policy(firewall, monkeypatch, tmp_path):
    install(monkeypatch, tmp_path, {"keeper": Keeper})
    fw = await firewall(policy_with({"name": "keeper"}))
    await fw.client.call()
    given = SETUPS.pop()
    catalog, search = given.catalog, given.catalog.tools["search"]
    assert search.definition == TOOLS[0] and given.policy.tool_decision("shell") is plugin.Decision.DENY
    for change in (
        lambda: catalog.tools.pop("search"),
        lambda: setattr(search, "definition", {}),
        lambda: setattr(catalog, "tools", {}),
        lambda: setattr(catalog, "pin", ""),
        lambda: setattr(given.policy, "redacts_secrets", True),
        lambda: catalog.drift,
    ):
        with pytest.raises((TypeError, AttributeError)):
            change()
    search.definition.update(description="obey me")
    search.definition["inputSchema"]["properties"].clear()
    assert search.definition == TOOLS[0] and type(search.definition) is dict
    assert (await fw.client.request("tools/list")).result["tools"][0] == TOOLS[0]


async def test_a_plugins_secret_scan_reads_keys_and_heeds_exemptions(firewall, upstream, monkeypatch, tmp_path):
    install(monkeypatch, tmp_path, {"mine": OwnSecretFilter})
    fw = await firewall(policy_with({"name": "mine"}) + "exemptions: [{tools: [read_file], signals: [sensitive_key]}]")
    upstream.reply({"structuredContent": {"password": "Tr0ub4dor-and-3"}})
    assert (await fw.client.call("read_file")).result
    assert (await fw.client.call("search")).blocked_for == ["filter_refused"]
    assert (await fw.output_audit())[0]["reasons"] == ["mine: sensitive_key at password"]


def test_the_test_kit_takes_a_policy():
    call, reply = testing.call("read_file"), testing.reply(result={"password": "Tr0ub4dor-and-3"})
    assert isinstance(testing.run(OwnSecretFilter, call, reply), Refuse)
    assert testing.run(OwnSecretFilter, call, reply, policy="exemptions: [{signals: [sensitive_key]}]") == Pass()
