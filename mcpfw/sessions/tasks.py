"""Which call started each task. A caller may fetch only the tasks that it started."""

from typing import Any

from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.tree import value_at
from mcpfw.sessions.keys import hashed_key
from mcpfw.sessions.originals import OriginalRequest, recall_call, remember_call
from mcpfw.state.store import Store

_TASK_SECONDS = 7 * 86400


def started_task(call: Call, result: Any) -> str | None:
    """The id of the task that `result` announces."""
    if call.is_modern:
        task_id = result.get("taskId") if result.get("resultType") == "task" else None
    else:
        task_id = value_at(result, "task", "taskId")
    return task_id if isinstance(task_id, str) else None


async def remember_task(store: Store, call: Call, task_id: str | None) -> None:
    await remember_call(store, hashed_key("task", call.caller.name, task_id), call, _TASK_SECONDS)


async def request_behind_task(store: Store, call: Call) -> OriginalRequest:
    """For a call of a `tasks/` method. Raises `Refused` if this caller did not start that task."""
    original = await recall_call(store, hashed_key("task", call.caller.name, call.target), call)
    if original is None:
        raise Refused(Refusal.INVALID_ARGUMENTS, "no such task was started through this firewall")
    return OriginalRequest(original, call.id)
