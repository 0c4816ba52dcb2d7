"""What a stdio server writes. An input is a byte that picks the size of a chunk, and then the output."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mcpfw.protocol import lines, wirejson
from mcpfw.protocol.lines import CutLine, LineSplitter
from mcpfw.protocol.tree import value_at
from mcpfw.upstream.stdio.renaming import ID, ParsedLine

_LIMIT = 2048

WORDS = rb"""{ } [ ] : , "jsonrpc":"2.0" "id":1 "id":"a" "id":null "id":1.0 "method":"m" "result":{ "params":{ "error":{
"progressToken":"a" "requestId":2 "_meta":{ \" \\ \ud800""".split()
WORDS += [b"\n", b"\r\n", b" ", b"\xef\xbb\xbf", b"x" * 64]


def seeds() -> list[bytes]:
    outputs = [
        b'Starting\r\n{"jsonrpc":"2.0","id":1,"result":{"content":[{"id":2}]}}\n{"level":"info"}\n',
        b'{"result":{"text":"%b"},"jsonrpc":"2.0","id":"a"}\n' % (b"x" * 1200),
        b'{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"a"}}\n',
        b'{"jsonrpc":"2.0","id":1,"result":"%b"}\n{}\n' % (b"x" * _LIMIT),
    ]
    return [b"\x07" + output for output in outputs]


def _messages(chunks: Iterable[bytes]) -> list[bytes]:
    splitter, whole = LineSplitter(lambda: _LIMIT), []
    for line in (line for chunk in chunks for line in splitter.feed(chunk)):
        if isinstance(line, CutLine):
            lines.skim(line.head, line.tail or b"")
        elif isinstance(line, bytes) and b"{" in line:
            whole.append(line)
    return whole


def check(data: bytes) -> None:
    size, output = 1 + sum(data[:1]), data[1:]
    expected = [line for line in output.split(b"\n")[:-1] if b"{" in line and len(line) <= _LIMIT]
    found = _messages(output[start : start + size] for start in range(0, len(output), size))
    assert found == [line.removeprefix(b"\xef\xbb\xbf").strip() for line in expected], "a line was lost or changed"
    for line in found:
        lines.skim(line, line)
        with suppress(wirejson.JsonError):  # the inspector blocks those
            if line.startswith(b"{"):
                _check_places(line, wirejson.parse(line, wirejson.TRUSTED).value)


def _check_places(line: bytes, value: Any) -> None:
    if place := lines.place_of_result_id(line):
        assert place == ParsedLine.read(line, wirejson.TRUSTED).places[ID], "the ends name another call"
        assert isinstance(value["result"], dict)
    for path, place in ParsedLine.read(line, wirejson.TRUSTED).places.items():
        assert repr(json.loads(line[place])) == repr(value_at(value, *path)), "a name is not at its place"
