"""What `--profile` chooses. A profile only decides what is written into a folder; the daemon knows none."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcpfw.config.settings import LimitSettings
from mcpfw.policy.builtin import builtin_document
from mcpfw.policy.drafting.reads import Judgement, judge_for_work, judge_strictly
from mcpfw.policy.drafting.text_arguments import text_arguments
from mcpfw.util.text import quoted

_MIB = 1024 * 1024
_WORK_LIMITS = LimitSettings(
    max_body_bytes=4 * _MIB,
    max_response_bytes=16 * _MIB,
    max_stream_bytes=64 * _MIB,
    max_json_nodes=1_000_000,
    max_json_depth=64,
)

_STRICT_KEYS = """\
# A key that is left out keeps its built-in value, so secret keys and paths such as ~/.ssh are already refused.
# A value that you set takes the place of the built-in one:
# argument_constraints:
#   max_string_length: 20000
#   max_numeric: {amount: 1000}
"""

_BUILTIN_PATHS = "".join(
    f"    - {quoted(pattern)}\n" for pattern in builtin_document()["argument_constraints"]["denied_path_patterns"]
)
_WORK_KEYS = f"""\
# A refused tool call gets a result that the model can read, with the reason and a reference for `mcpfw why`.
refusals: results

# A key that is left out keeps its built-in value.
argument_constraints:
  max_string_length: {_WORK_LIMITS.max_body_bytes}

  # No argument may name one of these paths.
  denied_path_patterns:
{_BUILTIN_PATHS}    - "*:.env"  # as in git's HEAD:.env
    - "*[/:].envrc"
    - pattern: "*[/:].env.*"
      except: ["*.example", "*.sample", "*.template", "*.dist", "*.schema"]

  # These arguments hold text, which may mention any path. Review them: none may be one that a tool opens or runs.
  text_arguments:
"""
_WORK_OUTPUT = """\
  # A credential in a reply is replaced with a marker, and a call that would write the marker back is refused.
  secrets: redact
"""


@dataclass(frozen=True)
class Profile:
    judge: Callable[[dict[str, Any]], Judgement]
    text_arguments: Callable[[dict[str, Any]], list[str]]
    limits: LimitSettings
    policy_keys: str  # YAML that follows the tool lists; the entries of `text_arguments` follow it
    output_keys: str  # YAML under `output`
    drafts_flow: bool = False  # flow control, and the rules that go with it


STRICT = Profile(judge_strictly, lambda tool: [], LimitSettings(), _STRICT_KEYS, "")
WORK = Profile(judge_for_work, text_arguments, _WORK_LIMITS, _WORK_KEYS, _WORK_OUTPUT, drafts_flow=True)
PROFILES = {"strict": STRICT, "work": WORK}
