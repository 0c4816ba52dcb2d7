"""What an upstream may try beside its messages."""

import gzip
import sqlite3
from contextlib import closing

from tests.support.credentials import github_token
from tests.support.messages import event, notification, result, text


async def test_the_target_of_a_redirect_does_not_reach_the_agent(fw, upstream):
    upstream.send(status=302, headers={"Location": f"/{github_token()}"})
    reply = await fw.client.call()
    assert reply.refusal == (502, -31050)
    assert github_token().encode() not in reply.body


async def test_a_compressed_burst_of_events_loses_no_audit_record(fw, upstream):
    burst = event(notification("n")) * 10_500 + event(result(text("done")))
    upstream.stream(gzip.compress(burst), headers={"Content-Encoding": "gzip"})
    assert (await fw.client.call()).result == text("done")
    await fw.output_audit()
    with closing(sqlite3.connect(fw.daemon.firewall.settings.audit_db_path)) as database:
        assert database.execute("SELECT count(*) FROM records WHERE kind = 'output'").fetchone() == (10_501,)
