"""The spans that a collector would get from a call, with the capture of its words turned on."""

import json

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from antiphon.app.insight.live import Telemetry
from antiphon.app.insight.otel import OpenTelemetry
from antiphon.app.insight.settings import TelemetrySettings
from antiphon.testing.scenarios.judging.facts import Record


class Traces(Telemetry):
    def __init__(self) -> None:
        super().__init__(TelemetrySettings())
        self._exporter, provider = InMemorySpanExporter(), TracerProvider(ALWAYS_ON, shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self._otel: OpenTelemetry = OpenTelemetry(provider, NoOpMeterProvider(), content=True)

    async def conclude(self, record: Record) -> None:
        await self._otel.finish()
        for span in self._exporter.get_finished_spans():
            # Through JSON, so that no field is left out, and back, so that no letter stays escaped.
            record.add("trace", str(json.loads(span.to_json())))
