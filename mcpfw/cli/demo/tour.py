"""The demo's first part: one call for each of the firewall's basic verdicts."""

from collections.abc import AsyncIterator

from mcpfw.cli.demo.client import Client, Outcome, Step, tool_call


async def tour_steps(client: Client) -> AsyncIterator[Step]:
    email = tool_call("send_email", to="team@example.com", subject="Release notes")
    yield await client.step("Allowed", tool_call("get_weather", city="Lisbon"), Outcome(200, None, True))
    yield await client.step("Denied", tool_call("run_command", command="cat .env"), Outcome(200, -31040, False))
    yield await client.step("Needs approval", email, Outcome(200, -31041, False))
    receipt = await client.approve(email)
    yield await client.step("Approved by an operator", email, Outcome(200, None, True), receipt)
    yield await client.step("Receipt replayed", email, Outcome(200, -31043, False), receipt)
    yield await client.step(
        "Blocked for a secret", tool_call("read_config"), Outcome(502, -32046, True, "aws_access_key")
    )
    yield await client.step(
        "Flagged", tool_call("read_ticket", number="42"), Outcome(200, None, True, "prompt_injection_signal")
    )
    yield await client.step(
        "Cut off for size", tool_call("read_logs"), Outcome(502, -32046, True, "response_too_large")
    )
