import json

import pytest

from bench.draft import main
from tests.support.defaults import tool

STRING = {"type": "string"}
TOOLS = [
    tool("get_item"),
    tool("git_status"),
    tool("fetch", {"url": STRING}),
    tool("get_ticket"),
    tool("write_item", {"content": STRING, "body": STRING, "message": STRING}),
]
LABELS = {
    "get_item": "reads",
    "git_status": "reads",
    "fetch": "fetches",
    "get_ticket": "writes",
    "write_item": "writes",
}


def write_server(folder, **labels):
    (folder / "shop.json").write_text(json.dumps({"tools": TOOLS}))
    (folder / "shop.labels.json").write_text(json.dumps(labels))


def test_it_counts_each_draft_and_names_each_miss(tmp_path, capsys):
    write_server(tmp_path, tools=LABELS, places={"write_item": {"content": "text", "body": "path"}})
    main([str(tmp_path)])
    strict, work = capsys.readouterr().out.split("work draft")
    assert "1 servers, 5 tools" in strict
    assert "reads allowed: 1 of 3" in strict
    assert "shop/git_status reads, but got approval_required" in strict
    assert "reads allowed: 2 of 3" in work
    assert "fetch a URL: 2 of 2" in work
    assert "writes allowed: 1 of 2" in work
    assert "shop/get_ticket writes, but got allow" in work
    assert "git_status" not in work
    assert "behind a guard: 1\n    shop/fetch fetches\n  writes with no guard: 1\n    shop/get_ticket writes" in work
    assert "can be a path: 1\n    shop/write_item body\n  not labelled: 1\n    shop/write_item message" in work


@pytest.mark.parametrize(
    ("labels", "message"),
    [({"tools": {**LABELS, "fetch": "maybe"}}, "'fetch' needs one of the labels"), ({}, "lacks the key 'tools'")],
)
def test_a_tool_without_a_label_is_an_error(tmp_path, capsys, labels, message):
    write_server(tmp_path, **labels)
    with pytest.raises(SystemExit):
        main([str(tmp_path)])
    assert message in capsys.readouterr().err


def test_an_empty_folder_is_an_error(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path)])
    assert "holds no tool list" in capsys.readouterr().err
