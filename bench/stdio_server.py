"""`python -m bench.stdio_server FILE`: a server of both eras whose tools all give the result of the reply in FILE."""

import sys
from pathlib import Path
from typing import Any

import orjson

from bench import workload


def main(reply: Path) -> None:
    result = orjson.dumps(orjson.loads(reply.read_bytes())["result"])
    for line in sys.stdin.buffer:
        message = orjson.loads(line)
        if "id" in message and "method" in message:
            body = result if message["method"] == "tools/call" else orjson.dumps(_result_of(message))
            sys.stdout.buffer.write(b'{"jsonrpc":"2.0","id":%b,"result":%b}\n' % (orjson.dumps(message["id"]), body))
            sys.stdout.buffer.flush()


def _result_of(message: dict[str, Any]) -> dict[str, Any]:
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}}
    cacheable = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    results: dict[str, dict[str, Any]] = {
        "initialize": about | {"protocolVersion": workload.LEGACY_REVISION},
        "server/discover": about | cacheable | {"supportedVersions": [workload.REVISION]},
        "tools/list": cacheable | {"tools": workload.DAY_TOOLS},
    }
    return results.get(message["method"], {})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
