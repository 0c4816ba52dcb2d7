"""The calls in a valid CEL condition, and where their values come from. The library does not show its syntax tree."""

import ast
import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\s++ | //[^\n]*+
      | (?P<string> [bB]?[rR][bB]? (?: \"{3}.*?\"{3} | '{3}.*?'{3} | "[^"]*+" | '[^']*+' )
                  | [bB]? (?: \"{3}(?:\\.|[^\\])*?\"{3} | '{3}(?:\\.|[^\\])*?'{3}
                            | "(?:\\.|[^"\\])*+" | '(?:\\.|[^'\\])*+' ) )
      | (?P<word>\w++)
      | (?P<sign>.)""",
    re.VERBOSE | re.DOTALL,
)
_CEL_ESCAPES = {r"\?": "?", r"\`": "`", r"\X": r"\x"}  # apart from these, CEL's strings are Python's
_MACROS = ("all", "exists", "exists_one", "filter", "map")
_BRACKETS = ("(", "[", "{")


class Source(Enum):
    ARGUMENT = auto()  # as the agent sent it
    URL = auto()  # the result of `url`
    URL_PART = auto()
    ADDRESS = auto()  # the result of `addresses`, or one of its items
    OTHER = auto()


class Value(NamedTuple):
    source: Source
    name: str = ""  # of the argument, or of the URL's part


class Call(NamedTuple):
    name: str
    literals: tuple[str | None, ...]  # for each argument, its value if it is one string
    receiver: Value | None = None  # None for a function
    receiver_text: str = ""


class _Node(NamedTuple):
    """A token, or a pair of brackets with what stands between them."""

    kind: str  # string, word, or the sign itself
    text: str
    start: int
    children: tuple["_Node", ...] = ()


_Nodes = tuple[_Node, ...]
_Scope = Mapping[str, Value]
_OTHER = Value(Source.OTHER)


class Calls:
    def __init__(self, source: str) -> None:
        self.found: list[Call] = []
        self.url_parts: list[str] = []  # each name that is read from a result of `url`
        self._source = source
        self._expression(_grouped(_TOKEN.finditer(source)), {"args": Value(Source.ARGUMENT)})

    def _expression(self, nodes: _Nodes, scope: _Scope) -> Value:
        """Of several operands, an argument counts first, since it is the one that needs care."""
        values: list[Value] = []
        index = 0
        while index < len(nodes):
            if nodes[index].kind in ("word", "string", *_BRACKETS) and nodes[index].text != "in":
                value, index = self._operand(nodes, index, scope)
                values.append(value)
                continue
            if nodes[index].kind == "?":  # what came before is the test, not the result
                values.clear()
            index += 1
        return min(values, key=lambda value: value.source.value, default=_OTHER)

    def _operand(self, nodes: _Nodes, index: int, scope: _Scope) -> tuple[Value, int]:
        """A name, a literal or a call, with the fields and methods after it. Also gives the index of the next node."""
        first = nodes[index]
        index += 1
        if first.kind == "word" and _kind_at(nodes, index) == "(":
            value = self._function(first.text, _split(nodes[index]), scope)
            index += 1
        elif first.kind in _BRACKETS:
            inner = self._expression(first.children, scope)
            value = _OTHER if first.kind == "{" else inner
        else:
            value = scope.get(first.text, _OTHER)
        while True:
            if _kind_at(nodes, index) == "[":
                self._expression(nodes[index].children, scope)
                value = self._field(value, _literal(nodes[index].children))
                index += 1
            elif _kind_at(nodes, index) != "." or _kind_at(nodes, index + 1) != "word":
                return value, index
            elif _kind_at(nodes, index + 2) == "(":
                name, arguments = nodes[index + 1].text, _split(nodes[index + 2])
                text = self._source[first.start : nodes[index].start]
                self.found.append(Call(name, tuple(map(_literal, arguments)), value, _one_line(text)))
                value = self._method(value, name, arguments, scope)
                index += 3
            else:
                value = self._field(value, nodes[index + 1].text)
                index += 2

    def _function(self, name: str, arguments: list[_Nodes], scope: _Scope) -> Value:
        self.found.append(Call(name, tuple(map(_literal, arguments))))
        values = [self._expression(argument, scope) for argument in arguments]
        if name in ("string", "dyn") and values:
            return values[0]
        return Value({"url": Source.URL, "addresses": Source.ADDRESS}.get(name, Source.OTHER))

    def _method(self, receiver: Value, name: str, arguments: list[_Nodes], scope: _Scope) -> Value:
        if name in _MACROS and arguments[0]:
            scope = {**scope, arguments[0][0].text: receiver}
        values = [self._expression(argument, scope) for argument in arguments]
        if name == "map":
            return values[-1]
        # A piece of an address is no longer a whole one.
        return _OTHER if receiver.source is Source.ADDRESS and name in ("split", "substring") else receiver

    def _field(self, value: Value, name: str | None) -> Value:
        if name is None or value.source not in (Source.ARGUMENT, Source.URL):
            return value
        if value.source is Source.ARGUMENT:
            return Value(Source.ARGUMENT, name)
        self.url_parts.append(name)
        return Value(Source.URL_PART, name)


def _grouped(tokens: Iterator[re.Match[str]]) -> _Nodes:
    """The nodes up to the next closing bracket."""
    nodes = []
    for token in tokens:
        if token[0] in (")", "]", "}"):
            break
        if token.lastgroup:
            children = _grouped(tokens) if token[0] in _BRACKETS else ()
            nodes.append(_Node(token["sign"] or token.lastgroup, token[0], token.start(), children))
    return tuple(nodes)


def _kind_at(nodes: _Nodes, index: int) -> str:
    return nodes[index].kind if index < len(nodes) else ""


def _split(brackets: _Node) -> list[_Nodes]:
    arguments: list[list[_Node]] = [[]]
    for node in brackets.children:
        if node.kind == ",":
            arguments.append([])
        else:
            arguments[-1].append(node)
    return list(map(tuple, arguments))


def _literal(nodes: _Nodes) -> str | None:
    if len(nodes) != 1 or nodes[0].kind != "string":
        return None
    text = nodes[0].text
    if not text.lower().startswith(("r", "br")):
        text = re.sub(r"\\.", lambda escape: _CEL_ESCAPES.get(escape[0], escape[0]), text)
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None
    return value if isinstance(value, str) else None


def _one_line(text: str) -> str:
    """Without comments and line breaks."""
    return "".join(token[0] if token.lastgroup else " " * (token[0] == " ") for token in _TOKEN.finditer(text)).strip()
