"""The console behind a load balancer."""

from tests.support.console import Visitor
from tests.support.firewall import AUDIT_TOKEN


async def test_a_sign_in_holds_on_another_replica_with_no_operator_url(replica):
    first, second = await replica(), await replica()
    await (visitor := Visitor(first)).sign_in(AUDIT_TOKEN)
    visitor.fw = second
    await visitor.get("/console/activity")
    assert "Sign out" in visitor.text
