"""Events as JSON Lines or CSV, a line at a time."""

import csv
import json
from collections.abc import Iterable
from typing import Any, TextIO

from mcpfw.audit.reader import kind_of
from mcpfw.util.text import visible

CSV_FIELDS = (
    *("id", "kind", "created_at", "method", "tool_name", "signals"),
    *("caller", "decision", "risk", "reasons", "request_sha256", "trace_id", "approved_by"),
    *("outcome", "response_sha256", "response_bytes", "link"),
    *("server", "action", "actor", "approval_id", "ref", "place", "notice", "count"),
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_jsonl(events: Iterable[dict[str, Any]], out: TextIO) -> None:
    out.writelines(json.dumps(event) + "\n" for event in events)


def write_csv(events: Iterable[dict[str, Any]], out: TextIO) -> None:
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(CSV_FIELDS)
    for event in events:
        row = event | {"kind": kind_of(event)}
        writer.writerow([_cell(row.get(field)) for field in CSV_FIELDS])


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = visible(json.dumps(value) if isinstance(value, list) else str(value))
    # A spreadsheet that splits at semicolons starts a cell after each one, quoted or not.
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in text.split(";"))
