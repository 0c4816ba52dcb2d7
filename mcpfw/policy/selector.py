"""Which calls an entry of the policy applies to."""

from typing import Any

from mcpfw.policy.patterns import Globs


class Selector:
    """The `tools` and `methods` of an entry. One that is left out covers all."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.tools = Globs(entry["tools"]) if "tools" in entry else None
        self.methods = Globs(entry["methods"]) if "methods" in entry else None

    def covers(self, method: str, tool: str | None) -> bool:
        return (self.methods is None or self.methods.match(method) is not None) and (
            self.tools is None or (tool is not None and self.tools.match(tool) is not None)
        )
