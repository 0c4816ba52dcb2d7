import json

import pytest

from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.util.errors import ConfigError

ITEM = ["# server: why", '- "x/y"']


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "t:\n  a:\n    - b  # c\n\n  # d\n  e:\n",
            't:\n  a:\n    - b  # c\n    # server: why\n    - "x/y"\n\n  # d\n  e:\n',
        ),
        ("t:\n    a:\n    - b", 't:\n    a:\n    - b\n    # server: why\n    - "x/y"'),
        ("t:\n  a:  # none\n\n  e:\n", 't:\n  a:  # none\n    # server: why\n    - "x/y"\n\n  e:\n'),
        ("t:\n  a: [b, 'c']  # d\n", "t:\n  a: [b, 'c', \"x/y\"]  # d\n"),
        ("t: {a: [\n  b, # c\n]}\n", 't: {a: [\n  b, "x/y", # c\n]}\n'),
        (
            "t:\n  a:\n    - >-\n      b\n\nz: 1\n",
            't:\n  a:\n    - >-\n      b\n    # server: why\n    - "x/y"\n\nz: 1\n',
        ),
        ("z: &b q\nt:\n  a:\n    - *b\n...\n", 'z: &b q\nt:\n  a:\n    - *b\n    # server: why\n    - "x/y"\n...\n'),
    ],
)
def test_an_item_is_added_in_the_style_of_its_list_and_removed_again(before, after):
    editor = YamlEditor("f", before)
    editor.add(("t", "a"), ITEM)
    assert editor.text == after
    editor.remove([("t", "a", len(editor.file.value["t"]["a"]) - 1)])
    assert editor.text == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("v: 1\n# end\n", 'v: 1\nt:\n  a:\n    # server: why\n    - "x/y"\n# end\n'),
        ("t: ~ # c\n", 't: # c\n  a:\n    # server: why\n    - "x/y"\n'),
        ("t:\n  a: []\n", 't:\n  a:\n    # server: why\n    - "x/y"\n'),
        ('{"v": 1}', '{"v": 1, "t": {"a": ["x/y"]}}'),
        ("{}", '{"t": {"a": ["x/y"]}}'),
        ("t: {a: null}", 't: {a: ["x/y"]}'),
    ],
)
def test_what_is_missing_or_empty_is_made(before, after):
    editor = YamlEditor("f", before)
    editor.add(("t", "a"), ITEM)
    assert editor.text == after


@pytest.mark.parametrize("gone", ["a", "b", "c", "ab", "bc", "ac", "abc"])
def test_json_stays_json(gone):
    editor = YamlEditor("f", json.dumps({"s": {name: {"k": [1]} for name in "abc"}}, indent=2))
    editor.remove(("s", name) for name in gone)
    assert list(json.loads(editor.text)["s"]) == [name for name in "abc" if name not in gone]


def test_comments_around_a_removed_entry_stay():
    editor = YamlEditor("f", "s:\n  # first\n  a:\n    k: 1\n    # k: 2\n  # second\n  b: 1\n")
    editor.remove([("s", "a")])
    assert editor.text == "s:\n  # first\n  # second\n  b: 1\n"


def test_line_endings_and_the_bom_stay(tmp_path):
    (tmp_path / "f").write_bytes("\ufeff# \U0001f600\r\nt:\r\n  a: b\r\n".encode())
    editor = YamlEditor.read(tmp_path / "f")
    editor.replace({("t", "a"): "c"})
    editor.add(("t",), ["d: e"])
    assert editor.content.decode() == '\ufeff# \U0001f600\r\nt:\r\n  a: "c"\r\n  d: e\r\n'


def test_an_edit_that_an_alias_would_spread_is_refused():
    text = "a: &both [x]\nb: *both\n"
    editor = YamlEditor("f", text)
    for edit in (lambda: editor.add(("a",), ITEM), lambda: editor.add(("b",), ITEM), lambda: editor.remove([("a",)])):
        with pytest.raises(ConfigError, match="anchors and aliases"):
            edit()
    assert editor.text == text
    editor.replace({("a", 0): "y", ("b", 0): "y"})
    assert editor.file.value == {"a": ["y"], "b": ["y"]}
