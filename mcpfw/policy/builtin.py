"""The policy in force when there is no file, and the value of each key that a file leaves out.

A key that was added after the first release has no value here, since that would change every policy's digest.
"""

from typing import Any

_DANGEROUS = """
    shell bash zsh powershell terminal exec eval command commands cmd
    credential credentials secret secrets password passwords passwd
    env printenv environment_variable environment_variables
    api_key api_keys apikey apikeys private_key private_keys access_key access_keys ssh_key ssh_keys
    access_token access_tokens api_token api_tokens auth_token bearer_token refresh_token session_token
"""
_CHANGING = """
    send create update delete purchase transfer deploy
    add buy drop edit insert merge modify move patch pay post publish push put refund remove rename reply reset set
    upload write
"""
_READING = "search read get list find describe view show"


def _word_anywhere(words: str) -> list[str]:
    return [form.format(word) for word in words.split() for form in ("{}", "{}_*", "*_{}", "*_{}_*")]


def _first_word(words: str) -> list[str]:
    # A reading verb further in proves nothing: `mark_as_read`, `wipe_search_index`.
    return [form.format(word) for word in words.split() for form in ("{}", "{}[_.A-Z-]*")]


def builtin_document() -> dict[str, Any]:
    return {
        "version": "1",
        # A policy that names no revision takes all. This list only keeps its digest, to which receipts are bound.
        "protocol_version": ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"],
        "default_decision": "deny",
        "tools": {
            "allow": _first_word(_READING),
            "require_approval": _word_anywhere(_CHANGING),
            "deny": [*_word_anywhere(_DANGEROUS), "get_token", "*_get_token"],  # but not `get_token_price`
        },
        "argument_constraints": {
            "max_string_length": 20000,
            "denied_keys": ["password", "api_key", "private_key", "client_secret", "access_token", "refresh_token"],
            "denied_path_patterns": [
                "/etc/*",
                "/proc/*",
                "*/.ssh/*",
                "*/.aws/*",
                "*/.gnupg/*",
                "*/.kube/*",
                "*/.env",
                "*/.netrc",
                "*/.git-credentials",
            ],
            "max_numeric": {"amount": 1000},
        },
        "injection_signals": {
            "untrusted_fields": ["text", "body", "content", "message", "prompt", "query", "description", "comment"],
            "patterns": [],
        },
        "output": {"secrets": "block", "injection": "flag", "limits": []},
        "rules": [],
        "resources": {},
        "prompts": {},
        "rate_limits": [],
        "server_requests": {"sampling": "allow", "roots": "allow", "elicitation": "allow"},
        "exemptions": [],
        "filters": [],
    }
