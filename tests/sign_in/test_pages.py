"""The pages behind a caller's link. The link itself proves nothing."""

import pytest
from yarl import URL

from mcpfw.front.consent import browser
from tests.sign_in.people import SIGN_IN_REQUIRED, Person, link_in, vault_of
from tests.support.browser import PHONE, browser_page, faults_of
from tests.support.callers import AUDIENCE, bearer, serving_issuer
from tests.support.console import Visitor
from tests.support.firewall import AUDIT_TOKEN
from tests.support.hosted import Issuer, said
from tests.support.upstream import serving_upstream


@pytest.fixture
async def fw(each_caller):
    return await each_caller()


@pytest.fixture
async def link(fw, ada):
    return link_in(await fw.client.call(headers=ada.headers))


async def leave_for_issuer(person, link):
    """Gives the address at the issuer."""
    await person.reach_consent(link)
    await person.submit(choice="allow", follows=False)
    return person.response.headers["Location"]


async def test_a_person_signs_in_and_out_in_a_browser(fw, ada, link, issuer):
    issuer.user = "ada at the server"
    async with browser_page(viewport=PHONE) as page:

        async def reach_consent():
            await page.goto(link)
            await page.get_by_label("API key").fill(ada.credential)
            await page.get_by_role("button", name="Continue").click()
            await page.get_by_role("button", name="Allow").wait_for()

        await reach_consent()
        assert await faults_of(page) == []
        await page.get_by_role("button", name="Allow").click()
        await page.get_by_text("You are signed in").wait_for()
        assert said(await fw.client.call(headers=ada.headers)) == "ada at the server"

        await reach_consent()
        await page.get_by_role("button", name="Sign out").click()
        await page.get_by_text("You are signed out").wait_for()

    assert (await fw.client.call(headers=ada.headers)).refusal == SIGN_IN_REQUIRED
    assert all(grant.is_revoked for grant in issuer.access_tokens.values())


async def test_a_link_that_another_caller_opens_is_refused(fw, bob, link, issuer):
    await bob.reach_consent(link)

    assert (bob.status, issuer.seen) == (403, [])
    assert "made for another caller" in bob.page


@pytest.mark.parametrize("credential", ["", "mcpfw_wrong", "a.b.c"])
async def test_the_link_alone_is_not_enough(ada, link, issuer, credential):
    await ada.open(link)
    await ada.submit(credential=credential)

    assert (ada.status, issuer.seen) == (403, [])


async def test_another_person_cannot_finish_at_the_issuer(fw, ada, bob, link, issuer):
    """Ada begins, and sends the issuer's address to Bob, to get his rights."""
    await bob.open(await leave_for_issuer(ada, link))

    assert (bob.status, issuer.token_requests, await vault_of(fw).read_all()) == (403, [], [])
    await ada.open(bob.url)  # even if she learns where his browser ended
    assert (ada.status, issuer.token_requests) == (403, [])


async def test_the_issuers_answer_works_once(ada, link, issuer):
    await ada.sign_in(link, issuer)
    await ada.open(ada.url)

    assert (ada.status, len(issuer.token_requests)) == (403, 1)


@pytest.mark.parametrize("answer", [{"iss": "https://other.example"}, {"iss": None}, {"error": "<b>no</b>"}])
async def test_a_wrong_answer_gives_no_sign_in(fw, ada, link, issuer, answer):
    issuer.answer = answer
    await ada.open(await leave_for_issuer(ada, link))

    assert "You were not signed in" in ada.page
    assert ("<b>" in ada.page, issuer.token_requests) == (False, [])


async def test_nothing_is_asked_of_the_issuer_without_consent(ada, link, issuer):
    await ada.reach_consent(link)
    assert all(word in ada.page for word in ("ada", issuer.name, "<code>read</code>"))
    await ada.submit(choice="cancel")

    assert (issuer.registrations, issuer.authorizations) == ([], [])


async def test_another_site_cannot_consent_for_a_person(ada, bob, link, issuer):
    await ada.reach_consent(link)
    url, fields = ada.form
    await ada.open(url, fields | {"choice": "allow", "form_token": ""})
    statuses = [ada.status]
    await ada.open(url, fields | {"choice": "allow"}, Origin="https://other.example")
    await bob.open(url, fields | {"choice": "allow"})

    assert ([*statuses, ada.status, bob.status], issuer.registrations) == ([403] * 3, [])
    assert "frame-ancestors 'none'" in ada.response.headers["Content-Security-Policy"]


async def test_a_servers_words_stay_text(ada, link, upstream):
    upstream.challenge["scope"] = "<script>x</script>"
    await ada.reach_consent(link)

    assert "&lt;script&gt;" in await ada.response.text()


async def test_guessing_at_keys_is_slowed(ada, link, monkeypatch):
    monkeypatch.setattr(browser, "REQUESTS_PER_MINUTE", 2)
    await ada.reach_consent(link)
    await ada.open(link)

    assert ada.status == 429


async def test_a_server_with_one_user_has_no_pages(one_user, ada):
    await ada.open(f"{(await one_user()).url}/sign-in/default/{'0' * 32}")

    assert ada.status == 404


async def test_the_console_shows_who_must_sign_in_again(fw, ada, link, issuer):
    await ada.sign_in(link, issuer)
    issuer.revoke_all()
    await fw.client.call(headers=ada.headers)
    visitor = Visitor(fw)
    await visitor.sign_in(AUDIT_TOKEN)
    await visitor.get("/console/activity?show=upkeep")
    assert "Sign-in to the server by" in visitor.text

    await visitor.get("/console/servers")

    assert all(words in visitor.text for words in ("Signed out", "mcpfw login", "<bdi>ada</bdi>", "Revoked"))


async def test_a_caller_with_a_token_shows_who_they_are_at_the_identity_provider(each_caller, issuer):
    async with serving_issuer() as signer, serving_upstream(upstream=Issuer()) as provider:
        provider.new_access_token = lambda grant: signer.token(iss=provider.name, sub=grant.user)
        keys = f"{signer.url}/keys"
        fw = await each_caller(JWT_ISSUER=provider.name, JWT_AUDIENCE=AUDIENCE, JWT_JWKS_URL=keys, JWT_CLIENT_ID="fw")
        eve = Person("eve", bearer(signer.token(iss=provider.name, sub="eve")))
        link = link_in(await fw.client.call(headers=eve.headers))

        for provider.user, status in [("someone else", 403), ("eve", 200)]:
            await eve.open(link)
            await eve.submit(provider="yes")
            assert eve.status == status, eve.page
        issuer.user = "eve at the server"
        await eve.submit(choice="allow")

        assert said(await fw.client.call(headers=eve.headers)) == "eve at the server"
        assert URL(provider.authorizations[0]["redirect_uri"]).path == "/sign-in/callback"
