"""Store keys for ids that an agent or a server chose."""

import hashlib

from mcpfw.protocol import wirejson


def hashed_key(kind: str, *parts: object) -> str:
    """Such an id can be long, or hold a payload, so only its hash is stored."""
    return f"{kind}:{hashlib.sha256(wirejson.encode(parts)).hexdigest()}"
