"""Protocol integrity: the headers of a request must agree with its body."""

from mcpfw.chain.core.base import CoreFilter, CoreSetup
from mcpfw.chain.verdicts import Pass, Refuse, Rewrite, Verdict
from mcpfw.protocol import headers
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.revisions import BEFORE_VERSION_HEADER, LEGACY, META_CAPABILITIES, META_VERSION, MODERN
from mcpfw.protocol.tree import replaced, value_at

_MUST_BE_NAMED = ("tools/call", "prompts/get", "resources/read")
_PASS = Pass()


class Integrity(CoreFilter):
    def __init__(self, setup: CoreSetup) -> None:
        super().__init__(setup)
        self._revisions = setup.policy.revisions
        self._legacy = [revision for revision in LEGACY if revision in self._revisions]
        # What a request with no version header is taken to speak.
        self._assumed = next((each for each in BEFORE_VERSION_HEADER if each in self._legacy), BEFORE_VERSION_HEADER[0])

    def on_request(self, call: Call) -> Verdict:
        if not headers.is_plain("".join(call.headers.values())):
            return _mismatch("a protocol header is sent twice, or is not printable ASCII")
        refusal = self._check_revision(call) or _check_names(call) or self._check_arguments(call)
        return refusal or (self._settle_offer(call) if call.method == "initialize" else _PASS)

    def _settle_offer(self, call: Call) -> Verdict:
        """A server would agree to a revision that the policy excludes, so offer it the nearest one that is allowed."""
        offered = call.params.get("protocolVersion")
        if not isinstance(offered, str) or offered in self._legacy or not self._legacy:
            return _PASS
        if offered not in LEGACY and self._legacy[0] == LEGACY[0]:
            return _PASS  # the server answers an unknown offer with its own newest
        nearest = next((revision for revision in self._legacy if revision < offered), self._legacy[-1])
        message = replaced(call.message, ("params", "protocolVersion"), nearest)
        return Rewrite(message, reason=f"protocol_version: offered {nearest}")

    def _check_revision(self, call: Call) -> Refuse | None:
        meta = call.params.get("_meta") or {}
        if META_VERSION in meta and meta[META_VERSION] != call.revision:
            return _mismatch("MCP-Protocol-Version is missing, or differs from the version in _meta")
        if call.revision is None:
            if not self._legacy and call.method != "initialize":
                return _mismatch("MCP-Protocol-Version is missing")
            if call.method == "initialize" and self._legacy:
                return None  # the revision is still to be agreed
        revision = self._assumed if call.revision is None else call.revision
        if revision not in self._revisions:
            # A request with its version in `_meta` can be retried only in a revision that has no handshake.
            supported = [MODERN] if META_VERSION in meta and MODERN in self._revisions else list(self._revisions)
            offered = call.params.get("protocolVersion") if call.method == "initialize" else None
            return Refuse(
                f"use one of {', '.join(supported)}",
                reason="unsupported revision",
                refusal=Refusal.UNSUPPORTED_REVISION,
                data={"supported": supported, "requested": call.revision or offered or revision},
            )
        if (
            call.is_modern
            and call.kind == "request"
            and (META_VERSION not in meta or type(meta.get(META_CAPABILITIES)) is not dict)
        ):
            reason = f"_meta must hold {META_VERSION} and {META_CAPABILITIES}"
            return Refuse(reason, reason=reason, refusal=Refusal.MISSING_META)
        return None

    def _check_arguments(self, call: Call) -> Refuse | None:
        pinned = self.setup.catalog.tools.get(call.tool or "")
        if pinned is None or pinned.schema is None:
            return None
        if pinned.schema.has_key_in_other_case(call.arguments, call.document.keys):
            return _malformed("a key differs only by case from an argument that the tool declares")
        for name, path in pinned.schema.mirrored.items():
            sent, value = call.headers.get(name.lower()), value_at(call.arguments, *path)
            if sent is None and value is not None and call.is_modern:
                return _mismatch(f"{name} is missing")
            if sent is not None and (value is None or not headers.agrees(sent, value)):
                return _mismatch(f"{name} differs from its argument")
        return None


def _check_names(call: Call) -> Refuse | None:
    if call.kind == "notification" and not call.method.startswith("notifications/"):
        return _malformed("a request needs an id")  # a server may run it all the same, and no reply would be inspected
    required = call.is_modern and call.kind == "request"
    method, name = call.headers.get("mcp-method"), call.headers.get("mcp-name")
    if (required or method is not None) and method != call.method:
        return _mismatch("Mcp-Method is missing, or differs from the method in the body")
    if name is None:
        return _mismatch("Mcp-Name is missing") if required and call.method in _MUST_BE_NAMED else None
    if call.target is None or not headers.agrees(name, call.target):
        return _mismatch("Mcp-Name differs from the name in the body")
    return None


def _mismatch(reason: str) -> Refuse:
    return Refuse(reason, reason=reason, refusal=Refusal.HEADER_MISMATCH)


def _malformed(reason: str) -> Refuse:
    return Refuse(reason, reason=reason, refusal=Refusal.BAD_ENVELOPE)
