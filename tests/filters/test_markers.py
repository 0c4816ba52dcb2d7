"""A redaction marker is never written back over the secret that it stands for."""

import base64
import json
from urllib.parse import quote

import pytest

from tests.support.credentials import github_token
from tests.support.defaults import POLICY
from tests.support.messages import text

REDACT = POLICY + "output: {secrets: redact}\n"
MARKER = "[REDACTED:github_token]"


def in_base64(value):
    return base64.b64encode(value.encode()).decode()


@pytest.mark.parametrize(
    "written",
    [
        lambda read: read,
        lambda read: json.dumps({"settings": read}),
        lambda read: read.replace("[", "\\[").replace("]", "\\]"),
        lambda read: quote(read),
        lambda read: base64.encodebytes(f"{'a' * 35}{read}".encode()).decode(),
        *(lambda read, lead=lead: in_base64(lead + read) for lead in ("", "a", "ab")),
    ],
)
async def test_what_was_read_cannot_be_written_back(firewall, upstream, written):
    fw = await firewall(REDACT)
    upstream.reply(text(f"host = db\ntoken = {github_token()}\n"))
    read = (await fw.client.call("read_file")).result["content"][0]["text"]
    upstream.seen.clear()
    reply = await fw.client.call("send_email", {"body": written(read)})  # it is refused before anybody is asked
    assert reply.refusal == (200, -31040)
    assert "arguments.body" in reply.error["message"] and "only the lines that you change" in reply.error["message"]
    assert (await fw.audit())[0]["signals"] == ["redaction_marker"]
    assert not upstream.seen


async def test_a_marker_in_a_key_is_refused(firewall):
    fw = await firewall(REDACT)
    assert (await fw.client.call("search", {"map": {MARKER: 1}})).refusal == (200, -31040)


@pytest.mark.parametrize(
    "other", ["[REDACTED]", "[REDACTED:name]", "[REDACTED:github_tokens]", in_base64("[REDACTED:]")]
)
async def test_other_text_of_that_form_passes(firewall, other):
    fw = await firewall(REDACT)
    assert (await fw.client.call("search", {"query": other})).result


@pytest.mark.parametrize(
    "policy",
    [
        POLICY,
        REDACT + "filters: [{name: secrets, mode: report}]",
        REDACT + "exemptions: [{side: request, tools: [search], signals: [redaction_marker]}]",
    ],
)
async def test_it_passes_where_nothing_is_redacted_or_it_is_exempt(firewall, policy):
    fw = await firewall(policy)
    assert (await fw.client.call("search", {"query": MARKER})).result
