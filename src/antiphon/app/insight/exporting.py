"""Where traces and metrics go: to a collector over OTLP, or to the SDK that the application has set up."""

import asyncio
import os
import threading
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from antiphon.errors import ConfigError
from antiphon.extras import missing_extra

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.trace import TracerProvider

    from antiphon.app.insight.otel import OpenTelemetry

# For the last batch. The exporters would go on retrying a dead collector for many times as long.
FLUSH_S = 1.0


@asynccontextmanager
async def open_telemetry(endpoint: str | None, *, content: bool) -> AsyncIterator["OpenTelemetry"]:
    providers = _providers(endpoint.rstrip("/")) if endpoint else None
    from antiphon.app.insight.otel import OpenTelemetry

    otel = OpenTelemetry(*providers or (None, None), content=content)
    try:
        yield otel
    finally:
        await otel.finish()
        await asyncio.to_thread(_shut_down, *providers or ())


def _providers(endpoint: str) -> tuple["TracerProvider", "MeterProvider"]:
    """Both export from threads of their own, and drop what does not fit their queues."""
    try:
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise ConfigError(missing_extra("otel", "An OTLP endpoint")) from None

    # Workers that shared an identity would overwrite each other's counts.
    name = os.environ.get("OTEL_SERVICE_NAME", "antiphon")
    resource = Resource.create({"service.name": name, "service.instance.id": str(uuid.uuid4())})
    traces = TracerProvider(resource=resource, shutdown_on_exit=False)
    traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(f"{endpoint}/v1/metrics"))
    return traces, MeterProvider([reader], resource, shutdown_on_exit=False)


def _shut_down(*providers: "TracerProvider | MeterProvider") -> None:
    deadline = time.monotonic() + FLUSH_S
    threads = [threading.Thread(target=provider.shutdown, daemon=True) for provider in providers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
