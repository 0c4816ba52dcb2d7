"""Which calls an entry of the policy applies to."""

import copy
from typing import Any, Self

from mcpfw.policy.patterns import Globs
from mcpfw.policy.servers import globs_for_server


class Selector:
    """The `tools` and `methods` of an entry. One that is left out covers all."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.tools = Globs(entry["tools"]) if "tools" in entry else None
        self.methods = Globs(entry["methods"]) if "methods" in entry else None

    def for_server(self, name: str) -> Self:
        view = copy.copy(self)
        view.tools = None if self.tools is None else globs_for_server(self.tools, name)
        return view

    def covers(self, method: str, tool: str | None) -> bool:
        return (self.methods is None or self.methods.match(method) is not None) and (
            self.tools is None or (tool is not None and self.tools.match(tool) is not None)
        )

    def covers_in_any_spelling(self, method: str, tool: str | None) -> bool:
        """For an entry that restricts."""
        if tool is None or self.tools is None:
            return self.covers(method, tool)
        covers_method = self.methods is None or self.methods.match(method) is not None
        return covers_method and self.tools.match_name(tool) is not None
