import pytest

from mcpfw.catalog.schemas import InputSchema, UnusableSchema
from mcpfw.protocol.wirejson import Document


def taking(argument, **more):
    return InputSchema({"type": "object", "properties": {"a": argument}, **more})


@pytest.mark.parametrize(
    ("argument", "good", "bad"),
    [
        ({"prefixItems": [{"type": "integer"}]}, [1], ["private"]),
        ({"enum": ["x"]}, "x", "private"),
        ({"pattern": r"^[\w-.]+$"}, "a-b.c", "private text"),
        ({"pattern": r"^(?!private)"}, "public", "private"),
        ({"pattern": r"^(a|aa)+\1$"}, "aa", "a" * 200 + "private"),
        ({"maxLength": 2}, "a\ud800", "private\ud800"),
        ({"maximum": 2**64}, 2**64, 2**64 + 1),
        ({"additionalProperties": {"type": "integer"}}, {"b": 1}, {"\ud800": "private"}),
    ],
)
def test_a_violation_names_the_place_and_not_the_value(argument, good, bad):
    schema = taking(argument)
    assert schema.violation({"a": good}) is None
    violation = schema.violation({"a": bad})
    assert violation.startswith("arguments") and "private" not in violation.replace("(?!private)", "")


def test_the_declared_dialect_is_used():
    schema = taking({"items": [{"type": "integer"}]}, **{"$schema": "http://json-schema.org/draft-07/schema#"})
    assert schema.violation({"a": [1, "x"]}) is None and schema.violation({"a": ["x"]})


@pytest.mark.parametrize(
    "argument",
    [
        {"type": "text"},
        {"pattern": "("},
        {"$ref": "#/nowhere"},
        {"x-mcp-header": "a b"},
        {"items": {"x-mcp-header": "A"}},
        {"x-mcp-header": "A", "properties": {"b": {"x-mcp-header": "a"}}},
    ],
)
def test_schemas_that_cannot_be_enforced(argument):
    with pytest.raises(UnusableSchema):
        taking(argument)


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    with pytest.raises(UnusableSchema):
        taking({"$ref": (tmp_path / "schema.json").as_uri()})


def test_a_reference_to_itself_ends():
    assert taking({"$ref": "#/properties/a", "type": "integer"}).violation({"a": "x"})


def test_mirrored_headers():
    assert taking({"properties": {"b": {"x-mcp-header": "B"}}}).mirrored == {"Mcp-Param-B": ("a", "b")}


@pytest.mark.parametrize(
    ("arguments", "found"),
    [({"A": 1}, True), ({"a": [{"Path": 1}]}, True), ({"a": [{"path": 1}]}, False), ({"free": {"Path": 1}}, False)],
)
def test_keys_in_another_case(arguments, found):
    schema = taking({"items": {"$ref": "#/$defs/file"}}, **{"$defs": {"file": {"properties": {"path": {}}}}})
    assert schema.has_key_in_other_case(arguments, Document.of(arguments).keys) is found
