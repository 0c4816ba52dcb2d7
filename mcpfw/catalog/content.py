"""What the scanners say about a server's text. Pinned text raises no injection flag, so a person is told beforehand."""

from typing import Any, NamedTuple

from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner


class Concerns(NamedTuple):
    injection_families: list[str]
    secret_signals: list[str]  # each would block a reply that carries the text


class ContentCheck:
    """Its work grows with the text, so the daemon runs it in a thread."""

    def __init__(self) -> None:
        self._injection, self._secrets = InjectionScanner(), SecretScanner()

    def concerns(self, value: Any) -> Concerns:
        """`value` is a tool's definition, or the instructions."""
        document, families = Document.of(value), []
        try:
            families = sorted(self._injection.families_in(document.text))
            return Concerns(families, sorted({finding.signal for finding in self._secrets.scan(document)}))
        except InspectionError as error:
            return Concerns(families, [error.signal])
