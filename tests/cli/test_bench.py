"""The harness must not report a figure or a score that it did not earn."""

import asyncio
import os

import click
import pytest

from bench import workload
from bench.conformance import read_scores
from bench.load import measure
from bench.processes import Server, firewall
from tests.support.programs import need


def test_the_reply_has_the_stated_size():
    assert len(workload.reply_body()) == 1024


async def test_a_wrong_reply_is_not_throughput(upstream, tmp_path):
    need("wrk")
    upstream.send(workload.reply_body().replace(b"Monday", b"Friday"))
    with pytest.raises(click.ClickException, match="wrong or lost"):
        await asyncio.to_thread(measure, Server(upstream.url, os.getpid()), 1, tmp_path)


async def test_the_workload_passes_the_firewall_unchanged(upstream, tmp_path):
    need("wrk")
    upstream.send(workload.reply_body())
    catalog = {"catalog_version": "1", "protocol_version": workload.REVISION, "tools": [workload.TOOL]}

    def load():
        with firewall(tmp_path, upstream.url, catalog) as server:
            return measure(server, 1, tmp_path)

    assert (await asyncio.to_thread(load)).calls_per_second > 0
    assert upstream.seen[0].body == workload.request_body()


def test_only_scored_scenarios_count():
    scores = read_scores(
        "=== SUMMARY ===\n✓ one: 2 passed, 0 failed\n✗ two: 1 passed, 1 failed\n✓ extra: 1 passed, 0 failed\n\n"
        "Not scored:\n  ✓ extra (pending)\n"
    )
    assert str(scores) == "1/2"
    with pytest.raises(click.ClickException, match="no summary"):
        read_scores("node: not found")
