"""The last request filter. It runs only for a call that an earlier one said needs a person's approval."""

from mcpfw.plugin import Call, RequestFilter, Verdict


class Approval(RequestFilter):
    async def on_request(self, call: Call) -> Verdict:
        return await self.setup.approvals.settle(call)
