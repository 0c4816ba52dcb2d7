"""An OTLP receiver that keeps the bytes it is sent, and decodes them."""

from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

Series = tuple[str, frozenset[tuple[str, str]]]  # a metric's name and its dimensions


@dataclass
class Collector:
    received: list[tuple[str, bytes]] = field(default_factory=list)  # each path and body

    async def handle(self, request: web.BaseRequest) -> web.Response:
        self.received.append((request.path, await request.content.read()))
        return web.Response(content_type="application/x-protobuf")

    def bodies(self, signal: str) -> list[bytes]:
        return [body for path, body in self.received if path == f"/v1/{signal}"]

    def spans(self) -> list[Span]:
        return [
            span
            for body in self.bodies("traces")
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def series(self) -> dict[Series, int]:
        """The last count of each. Exports are cumulative."""
        return {
            (metric.name, _dimensions(point)): count
            for body in self.bodies("metrics")
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics
            for scope in resource.scope_metrics
            for metric in scope.metrics
            for point, count in [
                *((point, point.as_int) for point in metric.sum.data_points),
                *((point, point.count) for point in metric.histogram.data_points),
            ]
        }


def _dimensions(point: Any) -> frozenset[tuple[str, str]]:
    return frozenset((each.key, each.value.string_value) for each in point.attributes)
