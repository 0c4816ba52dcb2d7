"""Wire JSON and the envelope. The fast parser agrees with the exact one, and what is written reads back the same."""

from collections.abc import Callable
from contextlib import suppress

from mcpfw.protocol import jsonrpc, wirejson
from mcpfw.protocol.wirejson import Document, JsonError, JsonLimits

_LIMITS = JsonLimits(depth=12, nodes=100)

WORDS = rb"""{ } [ ] : , "" true false null NaN -Infinity -0 -0.0 1e308 1e-324 9223372036854775808 18446744073709551616
\u003a \u003A \ud800 \udc00 \u0000 \u017f \\ "a":1, "jsonrpc":"2.0", "id":1, "ID" "method" "params" "result" "error"
"_meta" "traceparent" [[[[ ]]]]""".split()


def seeds() -> list[bytes]:
    return [
        b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1.5,null]},"_meta":{}}}',
        b'{"jsonrpc":"2.0","id":"a","result":{"result":{"content":[{"text":"\\u00e9\\ud83d\\ude00"}]}}}',
        b'{"jsonrpc": "2.0", "id": null, "error": {"code": -32600, "message": "a:b"}}',
        b'[{"jsonrpc":"2.0","method":"n"},{"a":1,"\\u0061":"\\u003a"}]',
        b"[-9223372036854775809, 18446744073709551615, 2.2250738585072011e-308, 1E+2]",
    ]


def read(parse: Callable[[bytes, JsonLimits], Document], data: bytes, limits: JsonLimits) -> Document | type[JsonError]:
    try:
        return parse(data, limits)
    except JsonError as error:
        return type(error)


def check(data: bytes) -> None:
    fast, exact = read(wirejson.parse, data, _LIMITS), read(wirejson.parse_exactly, data, _LIMITS)
    if not isinstance(fast, Document) or not isinstance(exact, Document):
        assert fast is exact, "the parsers disagree on a refusal"
        return
    assert repr(fast.value) == repr(exact.value), "the parsers disagree on a value"  # repr tells 1 from 1.0
    assert repr(Document.of(fast.value).value) == repr(fast.value), "writing changed the value"
    assert all(wirejson.utf8(string) in fast.text for string in (*exact.keys, *exact.strings))
    wirejson.canonical(fast.value)
    claims, request_id = jsonrpc.claims_to_be_message(fast.value), jsonrpc.request_id(fast.value)
    with suppress(jsonrpc.BadEnvelope):
        kind = jsonrpc.message_kind(fast.value)
        assert claims
        assert kind == "error" or (request_id is None) == (kind == "notification")
