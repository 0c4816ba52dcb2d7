"""Sends events as OTLP log records. The body of each is the event's JSON."""

import json
from datetime import datetime
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.logs import LogRecord, SeverityNumber
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.logs.export import LogRecordExportResult
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from mcpfw import __version__
from mcpfw.errors import Unavailable
from mcpfw.settings import TelemetrySettings


class OtlpLogs:
    def __init__(self, settings: TelemetrySettings, replica: str) -> None:
        base = settings.otel_exporter_otlp_endpoint
        self._exporter = OTLPLogExporter(endpoint=base and f"{base.rstrip('/')}/v1/logs")
        self._resource = Resource.create({"service.name": settings.otel_service_name, "service.instance.id": replica})
        self._scope = InstrumentationScope("mcpfw.audit", __version__)

    def deliver(self, events: list[dict[str, Any]]) -> None:
        batch = [ReadableLogRecord(_log_record(event), self._resource, self._scope) for event in events]
        if self._exporter.export(batch) is not LogRecordExportResult.SUCCESS:
            raise Unavailable("the collector did not take the audit records")


def _log_record(event: dict[str, Any]) -> LogRecord:
    return LogRecord(
        timestamp=round(datetime.fromisoformat(event["created_at"]).timestamp() * 1000) * 1_000_000,
        context=Context(),
        severity_number=SeverityNumber.INFO,
        event_name=f"mcp.firewall.audit.{event['kind']}",
        body=json.dumps(event),
    )
