"""Measures the live sessions of a host, and holds them to its latency objectives."""

import logging
import os
import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from antiphon.app.insight import logs
from antiphon.app.insight.measures import Measure, Sink
from antiphon.app.insight.meter import Meter, epoch_ms
from antiphon.app.insight.settings import TelemetrySettings
from antiphon.runtime.events import Event
from antiphon.runtime.session import Session

if TYPE_CHECKING:
    from antiphon.app.insight.otel import OpenTelemetry

log = logging.getLogger(__name__)

ENDPOINT_VARIABLE = "OTEL_EXPORTER_OTLP_ENDPOINT"
# Clients can name tools, and every new label is kept for good. Past this many in one measure, they become "other".
MAX_LABEL_SETS = 200
MAX_LABEL_CHARS = 64
KEPT_TURNS = 8


class Telemetry:
    def __init__(self, settings: TelemetrySettings) -> None:
        self.settings = settings
        self.sinks: list[Sink] = []
        self._otel: OpenTelemetry | None = None
        self._labels: dict[Measure, set[tuple[str, ...]]] = defaultdict(set)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """OpenTelemetry is loaded only if there is a collector, or the application has loaded its SDK."""
        logs.configure(self.settings)
        endpoint = self.settings.otlp_endpoint or os.environ.get(ENDPOINT_VARIABLE)
        if not (endpoint or "opentelemetry.sdk" in sys.modules):
            yield
            return
        from antiphon.app.insight.exporting import open_telemetry

        async with open_telemetry(endpoint, content=self.settings.capture_content) as otel:
            self._otel = otel
            self.sinks.append(otel.note)
            try:
                yield
            finally:
                self.sinks.remove(otel.note)
                self._otel = None

    def watch(self, session: Session) -> None:
        logs.current_session.set(session.id)
        watcher = _Watcher(session, Meter(self._note, KEPT_TURNS), self.settings)
        session.subscribe(watcher.on_event)
        if self._otel:
            session.subscribe(self._otel.tracer_of(session, watcher.meter))

    def _note(self, measure: Measure, value: float, labels: tuple[str, ...]) -> None:
        if labels:
            labels, known = tuple(label[:MAX_LABEL_CHARS] for label in labels), self._labels[measure]
            if len(known) < MAX_LABEL_SETS:
                known.add(labels)
            elif labels not in known:
                labels = ("other", *labels[1:])
        for sink in self.sinks:
            sink(measure, value, labels)


class _Watcher:
    def __init__(self, session: Session, meter: Meter, settings: TelemetrySettings) -> None:
        self.meter = meter
        self._session = session
        self._settings = settings
        self._origin_ms = 0
        self._late: str | None = None  # the last response whose wait was reported as a breach

    def on_event(self, event: Event) -> None:
        if event.type not in Meter.HANDLERS:
            return
        payload, now_ms = event.payload, epoch_ms(event)
        if event.type == "session.started":
            self._origin_ms = now_ms - payload["at_ms"]
        response = self.meter.responses.get(payload.get("response_id", ""))
        stops = len(response.stops_ms) if response else 0
        self.meter.add(now_ms - self._origin_ms, event.type, {**payload, "turn_id": event.turn_id})
        if response is None:
            return
        if len(response.stops_ms) > stops:
            self._hold_to("stop", self._settings.stop_objective_ms, response.stops_ms[-1], response.id)
        # Looked at when the first audio is sent, and again once the listener's own wait is known.
        awaited = response.wait_ms is not None and response.kind != "phrase" and response.id != self._late
        if awaited and self._hold_to("wait", self._settings.wait_objective_ms, response.wait_ms or 0, response.id):
            self._late = response.id

    def _hold_to(self, objective: str, limit_ms: int | None, measured_ms: int, response_id: str) -> bool:
        if limit_ms is None or measured_ms <= limit_ms:
            return False
        details = {"objective": objective, "limit_ms": limit_ms, "measured_ms": measured_ms, "response_id": response_id}
        self._session.publish("objective.breached", response_id, **details)
        log.info("A latency objective was missed", extra={"session_id": self._session.id, **details})
        return True
