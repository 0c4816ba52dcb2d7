"""A rule's `when`, in CEL. The library is loaded only for a policy that has one."""

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

from mcpfw.policy.cel_calls import Calls
from mcpfw.policy.decisions import Marks
from mcpfw.policy.folders import FullPath
from mcpfw.policy.functions import SIGNATURES, URL_PARTS, declarations, reset_budget
from mcpfw.policy.unicode import normalized
from mcpfw.util.errors import suggestion

# The library cuts a string short at a NUL, and cannot take a lone surrogate.
_UNREADABLE_TEXT = re.compile("[\0\ud800-\udfff]")
_UNREADABLE = object()  # no CEL value, so reading the variable that holds it fails
_COMPILE_ERROR = re.compile(r"<input>:(\d+):(\d+): (.*)")
_VARIABLES = "args, tool, method, server, caller.name, caller.groups, flow.untrusted and flow.private"


class Identity(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def groups(self) -> Sequence[str]: ...


@cache
def _environment(*, with_marks: bool) -> Any:
    from cel_expr_python import cel  # type: ignore[import-untyped]
    from cel_expr_python.ext import ext_strings  # type: ignore[import-untyped]

    text = cel.Type.STRING
    # The caller's fields are declared one by one, so that a misspelt one is caught at load.
    variables = {
        "args": cel.Type.DYN,
        "server": text,
        "tool": text,
        "method": text,
        "caller.name": text,
        "caller.groups": cel.Type.List(text),
    }
    if with_marks:
        variables |= {f"flow.{mark}": cel.Type.BOOL for mark in Marks._fields}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()], functions=declarations(cel))


class Condition:
    def __init__(self, source: str) -> None:
        """Raises `ValueError` with what is wrong."""
        from cel_expr_python import cel

        if _UNREADABLE_TEXT.search(source):
            raise ValueError("holds a NUL or a lone surrogate; remove it")
        self.reads_marks = "flow" in source and not _compiles_without_marks(source)
        try:
            self._program = _environment(with_marks=self.reads_marks).compile(source)
        except RuntimeError as error:
            raise ValueError(_explained(str(error))) from None
        self._bool = cel.Type.BOOL
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError("must be true or false; compare the value with something")
        if "url" in source or "pathInside" in source:
            _check_calls(Calls(source))
        self.may_read_args = "args" in source
        self.may_read_caller = "caller" in source
        self.in_nfc: Condition | None = None if normalized(source) == source else Condition(normalized(source))

    def holds(self, variables: dict[str, Any]) -> bool | None:
        """None if it fails. The error's text can quote arguments, so it goes no further."""
        reset_budget()
        try:
            value = self._program.eval(data=variables)
            return bool(value.value()) if value.type() == self._bool else None
        except (RuntimeError, ValueError):
            return None


def _compiles_without_marks(source: str) -> bool:
    try:
        _environment(with_marks=False).compile(source)
    except RuntimeError:
        return False
    return True


def _check_calls(calls: Calls) -> None:
    """Mistakes that the library's type check lets through, and that would deny every call."""
    for part in calls.url_parts:
        if part not in URL_PARTS:
            raise ValueError(f"a URL has no part named {part}; {suggestion(part, URL_PARTS)}")
    for call in calls.found:
        for folder in call.literals[1:] if call.name == "pathInside" else ():
            try:
                if folder is not None:
                    FullPath(folder)
            except ValueError as error:
                hint = "write a full path, such as /srv/repo or C:/repo"
                raise ValueError(f'pathInside cannot take the folder "{folder}": {error}; {hint}') from None


def _explained(error: str) -> str:
    found = _COMPILE_ERROR.search(error)
    if not found:
        return "is not valid CEL: " + error.partition("\n")[0]
    line, column, problem = found.groups()
    place = f"column {column}" if line == "1" else f"its line {line}, column {column}"
    problem = problem.replace(" (in container '')", "")
    hint = ""
    if "undeclared" in problem:
        hint = f"; the variables are {_VARIABLES}; the functions are CEL's own, {SIGNATURES}"
    elif re.search("overload for '(pathInside|url|addresses)'", problem):
        hint = f"; the functions are {SIGNATURES}"
    return f"is not valid CEL, at {place}: {problem}{hint}"


def variables_of(
    server: str, method: str, tool: str | None, caller: Identity, marks: Marks | None = None
) -> dict[str, Any]:
    """All but `args`. If a variable is left out, a condition gives true or false only if no value could change that."""
    return {
        "server": server,
        "method": readable(method),
        "tool": readable(tool or ""),
        "caller.name": readable(caller.name),
        "caller.groups": [readable(group) for group in caller.groups],
        **({f"flow.{mark}": is_set for mark, is_set in marks._asdict().items()} if marks else {}),
    }


def is_ascii(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(str.isascii, value)) and all(map(is_ascii, value.values()))
    if isinstance(value, list):
        return all(map(is_ascii, value))
    return not isinstance(value, str) or value.isascii()


def in_nfc(value: Any) -> Any:
    """`value` with its keys and strings composed. An object in which two keys become one cannot be read."""
    if isinstance(value, dict):
        members = {normalized(key): in_nfc(item) for key, item in value.items()}
        return members if len(members) == len(value) else _UNREADABLE
    if isinstance(value, list):
        return [in_nfc(item) for item in value]
    return normalized(value) if isinstance(value, str) else value


def readable(value: Any) -> Any:
    """A JSON value that CEL sees either as the upstream will, or as an error."""
    if isinstance(value, str):
        return _UNREADABLE if _UNREADABLE_TEXT.search(value) else value
    if isinstance(value, dict):
        if any(map(_UNREADABLE_TEXT.search, value)):
            return _UNREADABLE
        return {key: readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [readable(item) for item in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(value) if value.bit_length() < 1024 else math.inf if value > 0 else -math.inf
    return value
