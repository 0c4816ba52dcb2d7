"""Removing old records from the front of the chain."""

import sqlite3
from contextlib import closing

from mcpfw.audit.chain import PLAIN, Linker, scheme_of
from mcpfw.audit.records import COLUMNS, Record
from mcpfw.audit.verify import Walk
from mcpfw.util import log

BATCH = 200
_CREATED = 1 + Record._fields.index("created_ms")


def prune(connection: sqlite3.Connection, linker: Linker, before_ms: int) -> int:
    """Remove one batch of expired records, and say how many.

    Each is verified first. Otherwise a back-dated or missing record would get a true anchor over it.
    """
    walk, removed = Walk(linker), 0
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        fault = walk.skip_to_anchor(connection)
        anchor = walk.at
        with closing(connection.execute(f"SELECT {COLUMNS} FROM records ORDER BY id LIMIT {BATCH}")) as rows:
            for row in rows:
                if (fault := fault or walk.step(row)) or row[_CREATED] >= before_ms:
                    break
                anchor, removed = walk.at, removed + 1
        if removed:
            # The key must not vouch for records that anyone could have written.
            sealer = Linker(None) if scheme_of(anchor.link) == PLAIN else linker
            connection.execute("DELETE FROM records WHERE id <= ?", [anchor.id])
            connection.execute("DELETE FROM anchor")
            connection.execute("INSERT INTO anchor VALUES (?, ?, ?)", [*anchor, sealer.seal(anchor)])
    if fault:
        log.degraded("audit_retention_stopped", problem=fault)
    return removed
