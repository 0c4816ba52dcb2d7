"""A named operator with both rights."""

import pytest

from mcpfw.admin.tokens import new_token, token_hash
from tests.support.browser import browser_page
from tests.support.console import Visitor, sign_in

ANA, BO = new_token(), new_token()
APPROVERS = f"ana:{token_hash(ANA)},bo:{token_hash(BO)}"


@pytest.fixture
async def fw(firewall):
    return await firewall(APPROVERS=APPROVERS, APPROVERS_WITH_AUDIT="ana")


async def reload(fw, **changes):
    assert await fw.daemon.reloader.reload(lambda: fw.daemon.firewall.settings.model_copy(update=changes))


async def statuses(fw, token):
    return [(await fw.operator(path, token)).status for path in ("/v1/approvals", "/v1/audit")]


async def test_one_named_token_opens_approvals_and_activity(fw):
    await fw.client.call("send_email")
    async with browser_page() as page:
        await sign_in(page, f"{fw.daemon.operator_url}/console", ANA)
        for name in ("Activity", "Approvals"):
            await page.get_by_role("banner").get_by_role("link", name=name).click()
            await page.get_by_role("heading", level=1).wait_for()
            assert name in await page.title()
            assert "send_email" in await page.get_by_role("main").inner_text()
    assert [event["actor"] for event in await fw.operator_audit()] == ["ana"]


async def test_a_reload_moves_the_right_for_the_api_and_open_sessions(fw):
    visitors = Visitor(fw), Visitor(fw)
    for visitor, token in zip(visitors, (ANA, BO), strict=True):
        await visitor.sign_in(token)

    async def activity():
        return [(await visitor.get("/console/activity")).status for visitor in visitors]

    assert (await statuses(fw, ANA), await statuses(fw, BO), await activity()) == ([200, 200], [200, 403], [200, 403])
    await reload(fw, approvers_with_audit=("bo",))
    assert (await statuses(fw, ANA), await statuses(fw, BO), await activity()) == ([200, 403], [200, 200], [403, 200])


async def test_a_name_left_behind_does_not_keep_its_token_alive(fw, capsys):
    await reload(fw, approvers={"bo": token_hash(BO)})
    assert await statuses(fw, ANA) == [403, 403]
    assert "APPROVERS_WITH_AUDIT names ana, who is not in APPROVERS" in capsys.readouterr().err
