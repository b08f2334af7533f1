"""The measures in Prometheus's format."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from antiphon.app.insight.measures import BUCKETS_S, MEASURES, Measure
from antiphon.app.insight.workers import FOLDER_VARIABLE

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Prometheus:
    """It has a registry of its own, so that an application's metrics and two servers in a process stay apart."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        shared = FOLDER_VARIABLE in os.environ
        self._metrics = {measure: _metric(measure, None if shared else self._registry) for measure in MEASURES}
        (MultiProcessCollector if shared else ProcessCollector)(registry=self._registry)

    def note(self, measure: Measure, value: float, labels: tuple[str, ...]) -> None:
        metric = self._metrics[measure].labels(*labels) if labels else self._metrics[measure]
        if isinstance(metric, Histogram):
            metric.observe(value / 1000)
        else:
            metric.inc(value)

    def render(self) -> bytes:
        return generate_latest(self._registry)


def _metric(measure: Measure, registry: CollectorRegistry | None) -> Counter | Gauge | Histogram:
    described = f"antiphon_{measure.name}", measure.meaning, measure.labels
    match measure.kind:
        case "time":
            return Histogram(*described, unit="seconds", buckets=BUCKETS_S, registry=registry)
        case "count":
            return Counter(*described, registry=registry)
        case "level":
            return Gauge(*described, multiprocess_mode="livesum", registry=registry)
