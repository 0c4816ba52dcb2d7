"""The narrowest remedy for each reason. Each function gives advice, and may make its change in the policy's editor."""

import json
import re
from collections.abc import Callable
from typing import Any

from mcpfw.admin.why.stopped import Stopped
from mcpfw.flow.holds import Cause
from mcpfw.policy.builtin import builtin_document
from mcpfw.policy.decisions import Decision
from mcpfw.policy.drafting.draft import list_key, text_item
from mcpfw.policy.drafting.profiles import WORK
from mcpfw.policy.drafting.text_arguments import may_name_a_path
from mcpfw.policy.editing.edits import limits_in, put_limits_first
from mcpfw.policy.exemptions import MARKER_SIGNAL
from mcpfw.policy.patterns import fold_key
from mcpfw.scanning.secrets import SIGNALS as SECRET_SIGNALS
from mcpfw.util.text import quoted

_CONSTRAINTS = "argument_constraints"
_CHANGED = "The policy no longer has this entry, so try the call again."
_MARKED = "The agent had read outside text; `mcpfw flow list` says with which tool."
_CLEAR = "Once the agent has started a new conversation, `mcpfw flow clear` removes its marks."
_PLACE_OF_FIND = re.compile(r" at ((?:params|result|error|headers)[^\s,]*)(?=,|$| and \d| \()")


def remedy_for(stopped: Stopped) -> str:
    for start, remedy in _REMEDIES.items():
        if stopped.reason.startswith(start):
            return remedy if isinstance(remedy, str) else remedy(stopped, stopped.reason.removeprefix(start))
    if "inspection_limit_exceeded" in stopped.event["signals"]:
        return "The message is too costly to scan for credentials. Have the agent send or ask for it in smaller parts."
    return "No change to the policy is known to help. If a plugin gave this reason, see its entry under filters."


def _not_pinned(stopped: Stopped, _: str = "") -> str:
    return (
        "The tool is not pinned as the server has it now, or the agent made its name up. Review it with "
        f"`mcpfw catalog diff{stopped.server_flag}`, and accept it with "
        f"`mcpfw catalog pin{stopped.server_flag} --tool NAME`."
    )


def _unlisted(stopped: Stopped, _: str) -> str:
    if not stopped.tool or not stopped.tool_glob:
        return _not_pinned(stopped)
    if stopped.policy.tools.ruling(stopped.tool["name"]) is not stopped.policy.tools.unlisted:
        return "The policy now lists this tool, so try the call again."
    was_denied, reads = stopped.policy.tools.default is Decision.DENY, WORK.judge(stopped.tool)[0] is Decision.ALLOW
    key = list_key(Decision.APPROVAL_REQUIRED if was_denied and not reads else Decision.ALLOW)
    stopped.editor.add(("tools", key), [f"- {quoted(stopped.tool_glob)}"])
    return f"No list names this tool. Add it to tools.{key}."


def _listed(key: str, milder_key: str) -> Callable[[Stopped, str], str]:
    def remedy(stopped: Stopped, pattern: str) -> str:
        listed = stopped.written("tools", key) or []
        if not stopped.tool_glob:
            return _not_pinned(stopped)
        if pattern not in listed:
            return _CHANGED
        if pattern != stopped.tool_glob:
            return (
                f"The glob at {stopped.editor.file.where(('tools', key, listed.index(pattern)))} covers this tool, and "
                f"beats every milder entry. Replace it with the names that it should cover, and add "
                f"{quoted(stopped.tool_glob)} to tools.{milder_key}."
            )
        stopped.editor.remove([("tools", key, listed.index(pattern))])
        stopped.editor.add(("tools", milder_key), [f"- {quoted(pattern)}"])
        once = "To let one call through, approve it. " if milder_key == "allow" else ""
        return f"{once}To change this for every call, move the tool to tools.{milder_key}."

    return remedy


def _rule(stopped: Stopped, name: str) -> str:
    rule_id, _, failed = name.partition(" ")
    rule = next((rule for rule in stopped.policy.rules if rule.id == rule_id), None)
    if rule is None:
        return _CHANGED
    if failed:
        return (
            f"The condition of the rule at {rule.place} could not be worked out for this call. Guard an optional "
            "argument with has(args.NAME). pathInside, url and addresses also fail on a relative path, and on any "
            "value that servers read in different ways. Try the call with `mcpfw policy explain`."
        )
    if rule.reports:
        return (
            f"The rule at {rule.place} only reports. If it should not stop this call, narrow it before you enforce it."
        )
    return f"The rule at {rule.place} stops this call on purpose. If it should not, narrow its tools or its condition."


def _protected_path(stopped: Stopped, pattern: str) -> str:
    place = re.sub(r"\[\d+\]", "[]", stopped.place)
    # A `*` on record is a key that the tool does not declare, or that is itself the path.
    is_declared = stopped.tool_glob and place.startswith("arguments.") and "*" not in place
    argument = place.removeprefix("arguments.").replace("[]", ".*")
    if stopped.tool and stopped.tool_glob and is_declared and not may_name_a_path(stopped.tool, argument):
        stopped.editor.add((_CONSTRAINTS, "text_arguments"), [text_item(stopped.tool_glob, [argument])])
        return f"If {argument} holds text, and the tool never opens or runs it, name it as a text argument."
    entries = _constraint_list(stopped, "denied_path_patterns")
    for index, entry in enumerate(entries):
        old = {"pattern": entry} if isinstance(entry, str) else entry
        if old["pattern"] == pattern:
            exceptions = ", ".join(map(quoted, [*old.get("except", ()), "/the/path/to/open"]))
            stopped.editor.remove([(_CONSTRAINTS, "denied_path_patterns", index)])
            item = f"- {{pattern: {quoted(pattern)}, except: [{exceptions}]}}"
            stopped.editor.add((_CONSTRAINTS, "denied_path_patterns"), [item])
            return (
                "To open one file, make it an exception. The audit does not keep its path, so fill the full path in. "
                "The agent must then give the full path too."
            )
    return _CHANGED


def _denied_key(stopped: Stopped, _: str) -> str:
    steps, denied = stopped.place.split("."), stopped.policy.constraints.denied_keys
    if steps[-1] == "*":
        return "The tool does not declare this key. Have the agent leave it out."
    endings = (".".join(steps[start:]) for start in reversed(range(len(steps))))  # a key may have a dot in it
    key = next((ending for ending in endings if denied.match(fold_key(ending))), "")
    if not (found := denied.match(fold_key(key))):
        return _CHANGED
    index = list(map(fold_key, _constraint_list(stopped, "denied_keys"))).index(found)
    stopped.editor.remove([(_CONSTRAINTS, "denied_keys", index)])
    if not stopped.written(_CONSTRAINTS, "denied_keys"):  # with no value, the built-in list would be back
        _set_constraint(stopped, "denied_keys", "[]")
    return (
        f"It is safer to give the server its {key} in the server's own settings. If the agent must send one, stop "
        "denying this key, for every tool. A value that looks like a credential then needs an exemption too."
    )


def _long_string(stopped: Stopped, _: str) -> str:
    largest = stopped.limits.max_body_bytes
    if stopped.policy.constraints.max_string_length >= largest:
        return _CHANGED
    _set_constraint(stopped, "max_string_length", str(largest))
    return "Let a string be as long as a request may be. For longer ones, also raise MAX_BODY_BYTES in .env."


def _constraint_list(stopped: Stopped, key: str) -> list[Any]:
    """A list that the file leaves out is written in first, since one that is set replaces the built-in one."""
    if stopped.written(_CONSTRAINTS, key) is None:
        builtin = builtin_document()[_CONSTRAINTS][key]
        stopped.editor.add((_CONSTRAINTS, key), [f"- {quoted(entry)}" for entry in builtin])
    return list(stopped.written(_CONSTRAINTS, key))


def _set_constraint(stopped: Stopped, key: str, value: str) -> None:
    if key in (stopped.written(_CONSTRAINTS) or ()):
        stopped.editor.remove([(_CONSTRAINTS, key)])
    stopped.editor.add((_CONSTRAINTS,), [f"{key}: {value}"])


def _credential(stopped: Stopped, finds: str) -> str:
    side = "request" if "decision" in stopped.event else "reply"
    places = list(dict.fromkeys(_PLACE_OF_FIND.findall(finds)))
    signals = [signal for signal in stopped.event["signals"] if signal in SECRET_SIGNALS]
    if "firewall_secret" in signals:
        return "It is one of the firewall's own secrets. Change nothing here, and find out how it got there."
    advice = "If it is a real secret, change nothing."
    if side == "reply" and not stopped.policy.redacts_secrets:
        advice = "If it is a real secret, `secrets: redact` under output lets the rest of the reply through."
    advice += " If not, save the text in a file: `mcpfw scan FILE` gives an exemption for that one value"
    advice += ", to which you add `side: request`." if side == "request" else "."
    if not places or not signals or not _exempt(stopped, side, signals, places):
        return advice
    more = " There were more finds than the audit lists, so it may not be enough." if " more" in finds else ""
    any_key = ", where * is any key" if any("*" in place for place in places) else ""
    wider = f"The exemption below is wider: it lets every secret of that kind pass at that place{any_key}."
    return f"{advice} {wider}{stopped.reach}{more}"


def _marker(stopped: Stopped, _: str) -> str:
    if "*" not in stopped.place:
        _exempt(stopped, "request", [MARKER_SIGNAL], [f"params.{stopped.place}"])
    return (
        "The agent tried to write back a redaction marker, which would destroy the secret that it stands for. Usually "
        "nothing needs to change: it should edit only its own lines. Exempt it only if the marker itself is wanted."
    )


def _exempt(stopped: Stopped, side: str, signals: list[str], places: list[str]) -> bool:
    """Whether an exemption that is narrow enough could be written."""
    if stopped.selector:
        keys = f"side: {side}, {stopped.selector}, signals: {json.dumps(signals)}"
        stopped.editor.add(("exemptions",), [f"- {{{keys}, paths: [{', '.join(map(quoted, places))}]}}"])
    return stopped.selector is not None


def _reply_limit(stopped: Stopped, _: str) -> str:
    """The size on record is only what the server declared, or as much as was read, so it does not set the limit."""
    if not stopped.selector:
        return "Raise the limit for these replies under output.limits in the policy."
    values, limits = limits_in(stopped.policy, stopped.event["method"], stopped.event["tool_name"]), stopped.limits
    if "response_too_large" in stopped.event["signals"]:
        values["max_bytes"] = max(
            2 * values.get("max_bytes", limits.max_response_bytes), WORK.limits.max_response_bytes
        )
    else:
        values["max_nodes"] = max(2 * values.get("max_nodes", limits.max_json_nodes), WORK.limits.max_json_nodes)
        values["max_depth"] = min(200, 2 * values.get("max_depth", limits.max_json_depth))
    put_limits_first(stopped.editor, stopped.selector, values)
    return f"Raise the limit for these replies alone.{stopped.reach}"


def _server_request(stopped: Stopped, kind: str) -> str:
    if stopped.written("server_requests", kind) != "deny":
        return _CHANGED
    stopped.editor.replace({("server_requests", kind): "allow"})
    return f"Let servers ask the client for {kind}. This covers every server."


_REMEDIES: dict[str, str | Callable[[Stopped, str], str]] = {
    "default_decision: ": _unlisted,
    "tools.deny: ": _listed("deny", "require_approval"),
    "tools.require_approval: ": _listed("require_approval", "allow"),
    "rules: ": _rule,
    f"{_CONSTRAINTS}.denied_path_patterns: ": _protected_path,
    f"{_CONSTRAINTS}.denied_keys": _denied_key,
    f"{_CONSTRAINTS}.max_string_length": _long_string,
    f"{_CONSTRAINTS}.max_numeric": "A number is above its limit, or is not a plain number. Approve the call, or raise "
    f"that key's limit in {_CONSTRAINTS}.max_numeric.",
    "not in the catalog": _not_pinned,
    "quarantined": _not_pinned,
    "unusable schema": "The tool's schema cannot be enforced. The log says why at start-up; the server must change it.",
    "arguments ": "Nothing needs to change here: the agent was told what to correct.",
    "outbound-secrets: ": _credential,
    "secrets: ": _credential,
    "redaction marker": _marker,
    "past ": _reply_limit,
    "server_requests.": _server_request,
    "the firewall's own folder": "No policy can allow this. Keep the files that the agent needs outside that folder.",
    "allowed_methods": "Add the method to allowed_methods in the policy.",
    "resources": "Add the resource's URI to resources.allow in the policy, or narrow the entry in resources.deny.",
    "prompts": "Add the prompt's name to prompts.allow in the policy, or narrow the entry in prompts.deny.",
    Cause.UNKNOWN_DESTINATION.reason: f"{_MARKED} If this destination is yours, add it to `known` in the tool's entry "
    "under flow.guard; the audit does not keep it. If the call waits for approval, you can also approve it and "
    f"remember the destination. {_CLEAR}",
    Cause.NO_DESTINATION.reason: f"{_MARKED} The call has none of the arguments that its entry under flow.guard lists "
    f"in `to`. If it names its destination in another argument, add that one. {_CLEAR}",
    Cause.GUARDED_TOOL.reason: f"{_MARKED} The tool's entry under flow.guard has no `to`, so every call is stopped. If "
    f"an argument names its destination, add `to` and `known`. {_CLEAR}",
    Cause.TOO_LARGE.reason: f"{_MARKED} The call is too large to be checked for links. Have the agent send it in "
    f"smaller parts. {_CLEAR}",
    Cause.TOO_MANY_LINKS.reason: "The agent has followed as many links as flow.max_followed_links allows. If it waits, "
    f"an approval starts the count again. Raise that limit, or add the site to its guard's `known`. {_CLEAR}",
    "opa: ": "OPA decided this, or could not be asked. See its policy and the firewall's log.",
    "denied by ": "A person denied this call. If it is made again, it asks for approval again.",
    "used receipt": "An approval opens one call, and an identical call has had it. A new call needs a new approval.",
    "it needs approval": "The approval filter only reports. Once it is enforced, a person must approve this call.",
    "rate_limited": "Raise MAX_REQUESTS_PER_MINUTE in .env, or this tool's entry in the policy's rate_limits.",
    "body_too_large": "Raise MAX_BODY_BYTES in .env, and max_string_length in the policy to match. Then restart.",
    "overloaded": "The firewall was at a limit, most likely MAX_HELD_BYTES; the client was told which. Try the call "
    "again. If this happens often, raise that setting in .env, and restart.",
    "slow_sender": "The request's body came too slowly. Check the client's connection, or raise READ_TIMEOUT_SECONDS.",
    "bad_envelope": "The request is malformed, or past MAX_JSON_DEPTH or MAX_JSON_NODES. The client was told which.",
    "upstream_unreachable": "The policy allowed the call, but the server could not be reached or broke off its reply. "
    "Check the server. If the call was sent, check its effect before it is made again.",
    "upstream_timeout": "The policy allowed the call, but the server did not answer in time. Check the call's effect "
    "before it is made again. For a slow tool, raise UPSTREAM_IDLE_TIMEOUT_SECONDS in .env.",
    "sign_in_required": "The server needs an OAuth sign-in; `mcpfw servers list` shows who has one. Run `mcpfw login`, "
    "or, if each caller signs in, have the caller open the link that its agent was given.",
    "cannot_decide": "A part of the firewall failed, such as its store, its audit or a filter. Its log says which.",
    "unauthenticated": "The client has no valid key or token. `mcpfw callers list` shows the keys.",
}
