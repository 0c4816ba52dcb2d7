"""The limits in force for a reply: the settings, unless the policy has others for its tool or method."""

import dataclasses
from functools import lru_cache

from mcpfw.config.settings import LimitSettings
from mcpfw.policy.model import Policy, SizeLimits
from mcpfw.protocol.inspector import ReplyLimits, media_type
from mcpfw.protocol.messages import Call
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.protocol.wirejson import JsonLimits


class Limits:
    def __init__(self, settings: LimitSettings) -> None:
        self._settings = settings
        self._resolved = lru_cache(maxsize=1024)(self._resolve)

    def for_reply(self, policy: Policy, call: Call) -> ReplyLimits:
        own = policy.size_limits(call.method, call.tool) if policy.limits else None
        return self._resolved(own, call.method in LISTENING_METHODS)

    def without_type_check(self, policy: Policy, call: Call) -> ReplyLimits:
        return dataclasses.replace(self.for_reply(policy, call), content_types=frozenset())

    def _resolve(self, own: SizeLimits | None, listening: bool) -> ReplyLimits:
        settings = self._settings
        max_bytes, max_nodes, max_depth = (own.max_bytes, own.max_nodes, own.max_depth) if own else (None, None, None)
        # The stream's total must leave room for a message of the size that the policy allows, and its progress.
        total = max(settings.max_stream_bytes, 2 * (max_bytes or 0))
        return ReplyLimits(
            max_bytes or settings.max_response_bytes,
            JsonLimits(max_depth or settings.max_json_depth, max_nodes or settings.max_json_nodes),
            None if listening else total,
            frozenset(map(media_type, settings.allowed_response_content_types)),
        )
