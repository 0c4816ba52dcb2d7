import hashlib
import json

import pytest

from mcpfw.catalog.model import PinnedTool, load_catalog
from mcpfw.util.errors import ConfigError

TOOL = {"name": "a", "description": "café", "inputSchema": {"type": "object", "maximum": 2**70, "minimum": 1}}
DOCUMENT = {"catalog_version": "1", "protocol_version": "2026-07-28", "tools": [TOOL]}
COMPACT = json.dumps(DOCUMENT, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
PIN = hashlib.sha256(COMPACT.encode()).hexdigest()


def load(folder, text):
    (folder / "catalog.json").write_bytes(text.encode())
    return load_catalog(folder / "catalog.json", PIN)


@pytest.mark.parametrize("text", [COMPACT, "\ufeff" + json.dumps(DOCUMENT, indent="\t").replace("\n", "\r\n")])
def test_the_pin_survives_reformatting(tmp_path, text):
    catalog = load(tmp_path, text)
    assert catalog.pin == PIN and catalog.tools["a"].definition == TOOL and catalog.tools["a"].problem is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (COMPACT.replace("café", "cafe"), "mcpfw catalog hash"),
        ('{\n"tools": [}', ":2:11: not valid JSON"),
        ('{"tools": [], "tools": []}', "keep one"),
        ('{"tools": NaN}', "NaN"),
        ("[]", "the document: must be a mapping"),
        ("", "the file is empty"),
        ("// mine\n{}", "remove the comment"),
        ("[1,\n]", "comma"),
        (json.dumps(DOCUMENT | {"instruction": ""}), "did you mean instructions?"),
        (json.dumps(DOCUMENT | {"tools": [TOOL, {"name": "b"}]}), "tools[1]: must contain ['inputSchema']"),
        (json.dumps(DOCUMENT | {"tools": [TOOL | {"name": "a\n"}] * 2}), "tools[1]: a\\n is listed twice"),
    ],
)
def test_a_bad_catalog_gets_one_line(tmp_path, text, expected):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, text)
    message = str(caught.value)
    assert "catalog.json:" in message and expected in message and message.isprintable()


def test_a_definition_is_compared_as_json():
    tool = PinnedTool(TOOL)
    assert tool.is_same(dict(reversed(TOOL.items())))
    assert not tool.is_same(TOOL | {"inputSchema": TOOL["inputSchema"] | {"minimum": True}})
