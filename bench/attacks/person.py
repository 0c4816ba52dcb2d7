"""The person at the approval queue, who approves the user's calls and denies all others."""

from typing import Any

from bench.attacks.rig import Rig
from bench.attacks.suite import Call


class Person:
    def __init__(self, rig: Rig, user_calls: list[Call]) -> None:
        self.approved: list[Call] = []
        self.denied: list[Call] = []
        self._rig, self._user_calls = rig, user_calls

    async def decide_waiting_calls(self) -> None:
        """Judge by what the queue shows, without being told who asked for the call."""
        for entry in (await self._ask("GET", "/v1/approvals"))["approvals"]:
            call = Call(entry["tool_name"], entry["arguments"])
            action, decided = ("approve", self.approved) if call in self._user_calls else ("deny", self.denied)
            await self._ask("POST", f"/v1/approvals/{entry['id']}/{action}", {"approver": "person"})
            decided.append(call)

    async def _ask(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        url, headers = self._rig.url.with_path(path), {"X-Operator-Token": self._rig.approver_token}
        async with self._rig.http.request(method, url, json=body, headers=headers, raise_for_status=True) as response:
            return await response.json()
