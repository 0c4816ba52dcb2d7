"""`policy check` on unsafe conditions, and the examples of docs/conditions.md and docs/recipes.md."""

import json
import re
from pathlib import Path

import pytest

from mcpfw.config.files import YamlFile

PAGES = "".join((Path(__file__).parents[2] / "docs" / name).read_text() for name in ("conditions.md", "recipes.md"))
BLOCKS = re.findall(r"```yaml\n(.*?)```", PAGES, re.S)
EXAMPLES = list(zip(BLOCKS[::2], BLOCKS[1::2], strict=True))  # each policy is followed by its cases


@pytest.mark.parametrize(("policy", "cases"), EXAMPLES, ids=range(len(EXAMPLES)))
async def test_a_documented_policy_has_no_warnings_and_passes_its_cases(quick, tmp_path, policy, cases):
    calls = YamlFile("cases.yaml", cases).value["cases"]
    schema = {"type": "object", "properties": {name: {} for call in calls for name in call["arguments"]}}
    tools = [{"name": name, "inputSchema": schema} for name in {call["tool"] for call in calls}]
    catalog = {"catalog_version": "1", "protocol_version": "2026-07-28", "tools": tools}
    for name, text in {"policy.yaml": policy, "cases.yaml": cases, "catalog.json": json.dumps(catalog)}.items():
        (tmp_path / name).write_text(text)
    checked = await quick("policy", "check", "policy.yaml", "--catalog", "catalog.json", "--strict")
    assert (checked.status, checked.err) == (0, "")
    ran = await quick("policy", "test", "cases.yaml", "--policy", "policy.yaml", "--catalog", "catalog.json")
    assert (ran.status, ran.err, ran.out.splitlines()[-1]) == (0, "", f"{len(calls)} passed, 0 failed"), ran.out


async def test_check_warns_without_a_catalog_and_fails_when_strict(quick, tmp_path):
    async def check(when, *options):
        rule = {"id": "inside", "when": when, "decision": "deny"}
        (tmp_path / "policy.yaml").write_text(f"rules:\n- {json.dumps(rule)}\n")
        return await quick("policy", "check", "policy.yaml", *options)

    unsafe = '!args.path.startsWith("/repo/")'
    ran = await check(unsafe)
    assert (ran.status, ran.out.splitlines()[-1]) == (0, "policy.yaml: no errors, 1 warning")
    assert 'policy.yaml:2: rules[0].when: args.path.startsWith("/repo/") is unsafe: ' in ran.err
    assert (await check(unsafe, "--strict")).status == 1
    fixed = await check("!" + ran.err.partition("; use ")[2].strip(), "--strict")
    assert (fixed.status, fixed.err) == (0, "")
