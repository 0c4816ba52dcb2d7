import asyncio
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from mcpfw import __version__
from mcpfw.app.telemetry.attach import start_telemetry
from mcpfw.config.settings import Settings
from mcpfw.util.errors import ConfigError
from tests.approvals.people import decide, waiting
from tests.support.messages import encode, error, progress, result, text
from tests.support.waiting import PATIENCE_SECONDS, eventually

TRACE, PARENT = "ab" * 16, "cd" * 8
ROOT, DISPATCH, INSPECT = "mcp.firewall.request", "mcp.upstream.dispatch", "mcp.output.inspect"
ALLOWED = sorted([ROOT, DISPATCH, INSPECT, "mcp.policy.evaluate", "mcp.schema.validate"])


@pytest.fixture
async def collector(monkeypatch):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
    seen = SimpleNamespace(spans=[], posts=[], status=200, answering=asyncio.Event())
    seen.answering.set()

    async def receive(request):
        body = await request.read()
        seen.posts.append(SimpleNamespace(path=request.path, headers=request.headers, body=body))
        if request.path not in ("/v1/metrics", "/v1/logs"):
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                seen.spans += [span for scope in resource.scope_spans for span in scope.spans]
        await seen.answering.wait()
        return web.Response(status=seen.status)

    app = web.Application()
    app.router.add_post("/{path:.*}", receive)
    async with TestServer(app) as server:
        seen.url = str(server.make_url(""))
        seen.named = lambda name: [span for span in seen.spans if span.name == name]
        yield seen
        seen.answering.set()


@pytest.fixture
def traced(collector, firewall):
    return lambda **more: firewall(OTEL_ENABLED=True, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **more)


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


def errors(span):
    return attributes(span).get("error.type"), attributes(span).get("rpc.response.status_code")


async def counted(fw, name, **labels):
    page = (await fw.operator("/metrics")).body.decode()
    series = re.findall(rf"^mcp_firewall_{name}\{{(.*)\}} (.*)$", page, re.MULTILINE)
    return sum(float(value) for has, value in series if all(f'{k}="{v}"' in has for k, v in labels.items()))


@pytest.mark.parametrize("in_meta", [False, True])
async def test_a_call_joins_its_callers_trace_even_if_that_is_not_sampled(traced, collector, upstream, in_meta):
    fw, context = await traced(), {"traceparent": f"00-{TRACE}-{PARENT}-00", "baggage": "a=b", "tracestate": "c=d"}
    await fw.client.call(**{"_meta" if in_meta else "headers": context})
    [root] = await eventually(lambda: collector.named(ROOT))
    [client] = collector.named(DISPATCH)
    assert sorted(span.name for span in collector.spans) == ALLOWED
    assert {span.trace_id.hex() for span in collector.spans} == {TRACE, (await fw.audit())[0]["trace_id"]} == {TRACE}
    assert (root.parent_span_id.hex(), client.kind) == (PARENT, Span.SPAN_KIND_CLIENT)
    assert {span.parent_span_id for span in collector.spans if span is not root} == {root.span_id}
    sent, meta = f"00-{TRACE}-{client.span_id.hex()}-01", upstream.last.json["params"]["_meta"]
    assert (upstream.last.headers["traceparent"], meta.get("traceparent")) == (sent, sent if in_meta else None)
    assert not {"baggage", "tracestate"} & {*meta, *map(str.lower, upstream.last.headers)}


async def test_spans_go_on_after_a_reload_and_keep_alives_have_none(traced, collector, upstream):
    fw = await traced()
    assert await fw.daemon.reloader.reload(lambda: fw.daemon.firewall.settings)
    upstream.stream(b": ping\n\n", progress(), b": ping\n\n", result(text("done")))
    await fw.client.call()
    await eventually(lambda: collector.named(ROOT))
    assert sorted(span.name for span in collector.spans) == sorted([*ALLOWED, INSPECT])


async def test_a_receipt_is_followed_from_issue_to_replay(traced, collector):
    fw = await traced(METRICS_ENABLED=True)
    call = fw.client.tool_call("send_email", {"body": "private words"})
    receipt = await fw.approve(call)
    for _ in range(2):
        await fw.client.send(call, receipt)
    await eventually(lambda: len(collector.named(ROOT)) == 2)
    assert [len(collector.named(f"mcp.approval.{phase}")) for phase in ("issue", "verify", "consume")] == [1, 2, 2]
    assert await counted(fw, "approval_events_total", phase="consume", outcome="replayed") == 1
    exported = b"".join(post.body for post in collector.posts)
    assert b"send_email" in exported
    assert b"private words" not in exported
    assert receipt["X-Human-Approval"].encode() not in exported


async def test_the_standard_variables_are_read_from_the_env_file(collector, firewall, tmp_path):
    (tmp_path / ".env").write_text(
        f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={collector.url}/own\nOTEL_EXPORTER_OTLP_HEADERS=x-team=blue\n"
        "OTEL_RESOURCE_ATTRIBUTES=zone=north\nOTEL_TRACES_SAMPLER=parentbased_always_off\nOTEL_BSP_SCHEDULE_DELAY=10\n"
    )
    fw = await firewall(subprocess=True, folder=tmp_path, OTEL_ENABLED=True)
    await fw.client.call()
    await fw.client.call(headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    await eventually(lambda: collector.named(ROOT))
    assert {span.trace_id.hex() for span in collector.spans} == {TRACE}
    post = collector.posts[0]
    assert (post.path, post.headers["x-team"]) == ("/own", "blue")
    assert b"north" in post.body
    assert b"mcp-agent-firewall" in post.body


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", {"service.name": "mcp-agent-firewall", "service.version": __version__}),
        (
            "OTEL_RESOURCE_ATTRIBUTES=service.name=edge,service.version=7,service.instance.id=one,zone=north",
            {"service.name": "edge", "service.version": "7", "service.instance.id": "one", "zone": "north"},
        ),
        ("OTEL_RESOURCE_ATTRIBUTES=service.name=edge\nOTEL_SERVICE_NAME=gate", {"service.name": "gate"}),
    ],
)
async def test_spans_metrics_and_audit_logs_describe_one_service(traced, collector, tmp_path, lines, expected):
    (tmp_path / ".env").write_text(f"{lines}\nOTEL_BSP_SCHEDULE_DELAY=10\nOTEL_METRIC_EXPORT_INTERVAL=50\n")
    fw = await traced(subprocess=True, folder=tmp_path, AUDIT_OTLP_ENABLED=True)
    await fw.client.call()
    await eventually(lambda: len({post.path for post in collector.posts}) == 3)
    bodies = {post.path: post.body for post in collector.posts}
    for [sent] in (
        ExportTraceServiceRequest.FromString(bodies["/v1/traces"]).resource_spans,
        ExportMetricsServiceRequest.FromString(bodies["/v1/metrics"]).resource_metrics,
        ExportLogsServiceRequest.FromString(bodies["/v1/logs"]).resource_logs,
    ):
        assert expected.items() <= attributes(sent.resource).items()


async def test_a_call_has_the_conventional_attributes_beside_the_firewalls(traced, collector, version):
    await (await traced()).speaking(version).call(id=7)
    [root] = await eventually(lambda: collector.named(ROOT))
    call = {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": version,
        "jsonrpc.request.id": "7",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "search",
    }
    assert attributes(collector.named(DISPATCH)[0]) == {**call, "mcp.firewall.outcome": "ok"}
    found = attributes(root)
    assert len(found.pop("mcp.firewall.request_sha256")) == 64
    assert found == {
        **call,
        "network.transport": "tcp",
        "network.protocol.name": "http",
        "http.response.status_code": 200,
        "mcp.firewall.decision": "allow",
        "mcp.firewall.risk": "low",
    }


async def test_a_refusal_has_its_code_and_is_no_fault(traced, collector):
    await (await traced()).client.call("shell")
    [root] = await eventually(lambda: collector.named(ROOT))
    assert (errors(root), root.status.code) == (("-31040", "-31040"), root.status.STATUS_CODE_UNSET)


@pytest.mark.parametrize(
    ("reply", "on_request", "on_dispatch"),
    [
        ({"body": b"{"}, ("-32046", "-32046"), ("blocked", None)),
        ({"body": b"busy", "status": 503, "content_type": "text/plain"}, ("503", None), ("503", None)),
    ],
)
async def test_a_failed_call_has_an_error_type(traced, collector, upstream, reply, on_request, on_dispatch):
    fw = await traced()
    upstream.send(**reply)
    await fw.client.call()
    [root] = await eventually(lambda: collector.named(ROOT))
    assert (errors(root), errors(collector.named(DISPATCH)[0])) == (on_request, on_dispatch)


async def test_nothing_that_an_agent_or_a_server_wrote_is_exported(traced, collector, upstream):
    fw, word, number = await traced(METRICS_ENABLED=True), "chosen", 10**30
    upstream.send(encode(result(text(word))), headers={"Mcp-Session-Id": word})
    await fw.legacy.call(arguments={"query": word})
    await fw.legacy.call(headers={"Mcp-Session-Id": word})
    await fw.legacy.call(headers={"MCP-Protocol-Version": word})
    upstream.send(encode(error(word, code=word)))
    await fw.client.call()
    await fw.client.call(word, id=word)
    await fw.client.call(id=number)
    await fw.client.request(word)
    await fw.client.request("prompts/get", {"name": word})
    await fw.client.request("resources/read", {"uri": f"file:///{word}"})
    await eventually(lambda: len(collector.named(ROOT)) == 9)
    exported = b"".join(post.body for post in collector.posts) + (await fw.operator("/metrics")).body
    assert word.encode() not in exported
    assert str(number).encode() not in exported
    assert "gen_ai.operation.name" not in attributes(collector.named(ROOT)[-1])


async def test_a_failed_export_is_a_degraded_mode(traced, collector):
    collector.status = 400
    fw = await traced(METRICS_ENABLED=True)
    assert (await fw.client.call()).result
    await eventually(lambda: collector.posts)
    collector.posts.clear()
    await fw.client.call()
    await eventually(lambda: collector.posts)  # so the first export has ended
    assert await counted(fw, "degraded_total", mode="telemetry_export_failed") >= 1


async def test_a_collector_that_hangs_holds_neither_calls_nor_the_exit(collector, firewall):
    collector.answering.clear()
    fw = await firewall(
        subprocess=True,
        OTEL_ENABLED=True,
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
        OTEL_EXPORTER_OTLP_TIMEOUT=3600,
        OTEL_BSP_SCHEDULE_DELAY=10,
    )
    await fw.client.call()
    await eventually(lambda: collector.posts)
    assert (await fw.client.call()).result
    fw.process.terminate()
    assert await fw.process.wait() == 0
    assert fw.logs("telemetry_export_failed")


async def test_prometheus_needs_no_collector(firewall, upstream):
    fw = await firewall(METRICS_ENABLED=True)
    await fw.client.call()
    await fw.client.request("made/up")
    upstream.send(b"{")
    await fw.client.call()
    upstream.tools = upstream.tools[1:]
    await fw.server.watch.check()
    assert await counted(fw, "policy_decisions_total", decision="allow", risk="low", method_family="tools") == 2
    assert await counted(fw, "policy_decisions_total", decision="deny", method_family="other") == 1
    assert await counted(fw, "output_inspections_total", outcome="blocked", signal_class="malformed") == 1
    assert await counted(fw, "upstream_duration_seconds_count", outcome="ok") == 1
    assert await counted(fw, "upstream_duration_seconds_count", outcome="blocked") == 1
    assert await counted(fw, "catalog_drift_total", status="missing") == 1


async def test_each_series_names_its_worker_when_there_are_several():
    async with start_telemetry(Settings(metrics_enabled=True), worker=1) as telemetry:
        [route] = telemetry.routes()
        with telemetry.receipt_step("issue"):
            pass
        page = (await route.handler(None)).body.decode()
    series = [line for line in page.splitlines() if line.startswith("mcp_firewall")]
    assert series
    assert all('worker="1"' in line for line in series)


async def test_export_without_an_endpoint_is_refused(firewall):
    with pytest.raises(ConfigError, match="OTEL_EXPORTER_OTLP_ENDPOINT"):
        await firewall(OTEL_ENABLED=True)


def test_the_daemon_does_not_import_the_sdk():
    code = "import sys, mcpfw.app.daemon; sys.exit('opentelemetry' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


async def test_a_held_call_is_validated_again_and_stays_one_trace(traced, collector):
    fw = await traced(METRICS_ENABLED=True, APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
    call = asyncio.create_task(fw.client.call("send_email"))
    while not (entries := await waiting(fw)):
        await asyncio.sleep(0.01)
    await decide(fw, entries[0]["id"])
    assert (await call).result
    assert await counted(fw, "schema_validations_total", check="arguments", phase="after_approval") == 1
    (root,) = await eventually(lambda: collector.named(ROOT))
    assert [event["trace_id"] for event in await fw.audit()] == [root.trace_id.hex()]
