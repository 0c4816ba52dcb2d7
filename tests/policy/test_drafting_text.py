import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.policy.drafting.text_arguments import MAX_PLACES, may_name_a_path, text_arguments

STRING = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties}


def array(items, **members):
    return {"type": "array", "items": items, **members}


def places(schema, name="change", **members):
    return text_arguments({"name": name, "inputSchema": schema, **members})


def test_text_is_found_at_any_depth():
    schema = record(
        path=STRING,
        content=STRING,
        edits=array(record(oldText=STRING, newText=STRING)),
        entities=array(record(name=STRING, observations=array(STRING))),
        files=array(record(path=STRING, content=STRING)),
    )
    expected = ["content", "edits.*.oldText", "edits.*.newText", "entities.*.observations.*", "files.*.content"]
    assert sorted(places(schema)) == sorted(expected)


@pytest.mark.parametrize("name", ["message", "commit_message", "body", "file_text", "new_string", "old_str"])
def test_a_name_for_text_is_listed(name):
    assert places(record(**{name: STRING})) == [name]


NOT_TEXT = """
    path source destination files repo_path pattern uri command script code sql content_path body_file
    name value query string title note url_text script_body source_content
"""


@pytest.mark.parametrize("name", [*NOT_TEXT.split(), "a.text", "*text", "[a]text", "my text", "é_text", "text\n", ""])
def test_any_other_name_is_left_out(name):
    assert places(record(**{name: STRING})) == []
    assert places(record(**{name: array(STRING)})) == []


def test_a_step_that_is_not_plain_hides_what_is_below_it():
    assert places(record(**{"*": record(text=STRING), "a.b": record(text=STRING)})) == []


@pytest.mark.parametrize(
    "members",
    [
        {"format": "uri"},
        {"pattern": "^/"},
        {"title": "File Path"},
        {"default": "~/notes"},
        {"examples": ["notes.txt"]},
        {"description": "Text, or the path of a document"},
        {"description": "The name of the file"},
        {"description": "A file to read the body from"},
        {"description": "Content of the file, or @file to load one"},
        {"description": "For example /tmp/a"},
        {"description": "Text or https://example.com/a"},
        {"description": "The shell command"},
    ],
)
def test_any_sign_of_a_path_leaves_an_argument_out(members):
    assert places(record(content={**STRING, **members})) == []
    assert places(record(content=array(STRING, **members))) == []
    assert places(record(content={"anyOf": [STRING, {**STRING, **members}]})) == []


@pytest.mark.parametrize("description", ["Content of the file", "The text to write to the file", "New file content"])
def test_text_that_goes_into_a_file_is_text(description):
    assert places(record(content={**STRING, "description": description})) == ["content"]


def test_a_note_is_text_only_if_its_description_says_so():
    assert places(record(note={**STRING, "description": "The text to keep"})) == ["note"]
    assert places(record(note={**STRING, "description": "The note to open"})) == []


def test_an_argument_may_be_described_in_the_tools_description():
    description = "Send it.\n\nArgs:\n    body (str): Path to the draft\n    subject: What it is about"
    assert places(record(body=STRING, subject=STRING), description=description) == ["subject"]


@pytest.mark.parametrize("name", ["run_script", "executeSql", "tmux_send", "write_to_process"])
def test_a_tool_that_runs_its_input_has_no_text(name):
    assert places(record(text=STRING), name) == []


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["string", "null"]},
        {"anyOf": [STRING, {"type": "null"}]},
        {"oneOf": [{"allOf": [STRING]}]},
        {"$ref": "#/$defs/a~1b"},
        {"$ref": "#/$defs/choice/anyOf/0"},
    ],
)
def test_references_and_alternatives_are_followed(schema):
    assert places({**record(body=schema), "$defs": {"a/b": STRING, "choice": {"anyOf": [STRING]}}}) == ["body"]


@pytest.mark.parametrize(
    "schema", [{}, True, {"type": "integer"}, {**STRING, "$ref": "other.json#/a"}, {"$ref": "#/no"}]
)
def test_what_is_not_known_to_be_a_string_is_left_out(schema):
    assert places(record(body=schema)) == []


def test_no_star_is_written_where_it_could_match_a_key():
    assert places(record(contents={"anyOf": [array(STRING), record(path=STRING)]})) == []
    assert places(record(contents={"items": STRING})) == []


def test_a_recursive_schema_is_followed_to_a_fixed_depth():
    found = places(record(text=STRING, child={"$ref": "#"}, loop={"$ref": "#/properties/loop"}))
    assert found[:2] == ["text", "child.text"]
    assert len(found) == 8


def test_an_exponential_schema_gives_a_short_list():
    found = places(record(text=STRING, **{f"child{number}": {"$ref": "#"} for number in range(30)}))
    assert found[0] == "text"
    assert len(found) <= MAX_PLACES


def test_a_wide_schema_gives_a_short_list():
    assert len(places(record(**{f"a{number}_text": STRING for number in range(1000)}))) == MAX_PLACES


def test_a_place_whose_schema_was_not_read_in_full_is_left_out():
    alternatives = [dict(STRING) for _ in range(10_000)]
    assert places(record(body={**STRING, "anyOf": [*alternatives, {"format": "uri"}]})) == []


def test_an_argument_that_is_not_listed_need_not_look_like_a_path():
    schema = record(value=STRING, tags=array(STRING), file_text=STRING, path=STRING, files=array(STRING))
    schema["properties"]["where"] = {**STRING, "description": "A folder"}
    tool = {"name": "change", "inputSchema": schema}
    assert not any(may_name_a_path(tool, place) for place in ("value", "tags.*", "file_text"))
    assert all(may_name_a_path(tool, place) for place in ("path", "files.*", "where", "undeclared", "*", ""))
    assert may_name_a_path({**tool, "name": "run_script"}, "value")


KEYS = st.sampled_from(["properties", "items", "anyOf", "$ref", "type", "examples", "description", "text", "path"])
JSON = st.recursive(
    st.none() | st.booleans() | st.sampled_from(["#", "string", "array", "#/properties"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(max_examples=150)
@given(schema=JSON, description=JSON)
def test_a_schema_of_any_shape_gives_only_places_named_as_text(schema, description):
    for found in (places(schema, description=description), places(record(text=schema, path=schema))):
        assert all(place.rstrip(".*").endswith(("text", "description")) for place in found)
        assert not any("path" in place for place in found)


@pytest.mark.parametrize(
    ("name", "description", "is_text"),
    [
        ("search_nodes", "Words to match", True),
        ("search_nodes", "A glob over files", False),
        ("search_nodes", "An SQL condition", False),
        ("find_rows", "Words to match", False),
    ],
)
def test_the_query_of_a_search_is_text(name, description, is_text):
    schema = {"type": "object", "properties": {"query": {"type": "string", "description": description}}}
    assert text_arguments({"name": name, "inputSchema": schema}) == ["query"] * is_text


def test_patterns_of_files_to_leave_out_are_text():
    globs = {"type": "array", "items": {"type": "string"}, "description": "Glob patterns of files"}
    schema = {"type": "object", "properties": {"excludePatterns": globs, "ignore_file": globs, "include": globs}}
    assert text_arguments({"name": "directory_tree", "inputSchema": schema}) == ["excludePatterns.*"]
