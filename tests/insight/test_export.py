import asyncio
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

from antiphon.app.insight import exporting, measures, workers
from antiphon.app.insight.prometheus import Prometheus
from antiphon.store import open_store
from antiphon.testing import SimulatedCaller, virtual_time
from tests.insight.calls import Clinic, short_call
from tests.server.client import SPEECH
from tests.server.serving import KEY, serving


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.fixture
def sdk(monkeypatch):
    """As an application would set it up, but undone afterwards."""
    spans, reader, traces = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    traces.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr("opentelemetry.trace._TRACER_PROVIDER", traces)
    monkeypatch.setattr("opentelemetry.metrics._internal._METER_PROVIDER", MeterProvider([reader]))
    return spans, reader


async def test_the_keys_holder_reads_metrics_as_prometheus_and_as_json(tmp_path):
    async with (
        open_store(f"sqlite:///{tmp_path}/calls.db") as store,
        serving(store=store) as site,
        httpx.AsyncClient(base_url=site.url, trust_env=False, headers={"Authorization": f"Bearer {KEY}"}) as http,
    ):
        async with await site.server.host.session(SimulatedCaller(SPEECH)) as session:
            session.send_text("hello")
            await session.wait_idle()
            during = samples((await http.get("/metrics")).text)
        after = samples((await http.get("/metrics")).text)
        own = f"/api/sessions/{session.id}/metrics"
        [turn] = (await http.get(own)).json()["turns"]
        assert (await http.get("/api/metrics")).json()["times_ms"]["wait"]["p95"] == turn["wait_ms"]
        assert (await http.get(own, params={"principal": "another"})).status_code == 404
        assert (await http.get("/api/metrics?limit=0")).status_code == 400
        for path in ("/metrics", "/api/metrics", own):
            assert (await http.get(path, headers={"Authorization": "Bearer wrong"})).status_code == 401
    assert (during["antiphon_sessions_live",], after["antiphon_sessions_live",]) == (1, 0)
    assert after["antiphon_turns_total",] == after["antiphon_wait_seconds_count",] == 1
    assert after["antiphon_wait_seconds_sum",] == pytest.approx(turn["wait_ms"] / 1000)


def test_any_worker_answers_for_all_and_a_dead_ones_calls_are_no_longer_live():
    worker = (
        "import os; from antiphon.app.insight import measures, prometheus; own = prometheus.Prometheus();"
        "own.note(measures.TURNS, 3, ()); own.note(measures.LIVE, 1, ()); own.note(measures.WAIT, 500, ());"
        "print(os.getpid(), own.render().decode())"
    )
    with workers.shared_metrics():
        for _ in range(2):
            pid, text = subprocess.check_output([sys.executable, "-c", worker], text=True).split(" ", 1)
            workers.worker_ended(int(pid))
    seen = samples(text)
    assert (seen["antiphon_turns_total",], seen["antiphon_wait_seconds_sum",]) == (6, 1)
    assert seen["antiphon_sessions_live",] == 1


def test_a_name_with_quotes_and_line_breaks_stays_a_label():
    prometheus, name = Prometheus(), 'a"} 1\nforged 2\\'
    prometheus.note(measures.TOOL_WAIT, 250, (name, "done"))
    assert samples(prometheus.render().decode())["antiphon_tool_wait_seconds_sum", "done", name] == 0.25


@virtual_time
async def test_a_call_is_one_trace_by_the_genai_conventions_with_no_words_in_it(sdk):
    exporter, reader = sdk
    clinic = await Clinic().eventful_call()
    spans = exporter.get_finished_spans()
    by_id = {span.context.span_id: span for span in spans}
    [call] = (span for span in spans if span.parent is None)
    [diary], [book] = ([span for span in spans if span.name == f"execute_tool {n}"] for n in ("read_diary", "book"))
    assert call.attributes["gen_ai.operation.name"] == "invoke_agent"
    assert call.attributes["gen_ai.usage.output_tokens"] == sum(p["output_tokens"] for p in clinic.payloads("usage"))
    assert {span.attributes["gen_ai.conversation.id"] for span in spans} == {clinic.session.id}
    assert [span.name for span in spans].count("turn") == 5
    assert (diary.attributes["error.type"], diary.end_time - diary.start_time) == ("failed", 2 * 10**9)
    assert by_id[book.parent.span_id].attributes["antiphon.stage.tools_ms"] == 200
    [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    assert points["antiphon.wait"][0].count == 5
    assert {point.attributes["gen_ai.token.type"] for point in points["gen_ai.client.token.usage"]} == {
        "input",
        "output",
    }
    exported = "".join(span.to_json() for span in spans) + str(points)
    assert not [word for word in ("clinic", "weekdays", "Monday") if word in exported]


@virtual_time
async def test_words_when_asked_for_are_redacted_across_turns(sdk):
    clinic = Clinic(telemetry={"capture_content": True})
    async with clinic.host, clinic.call():
        await clinic.ask("my card is 4111 1111")
        await clinic.ask("1111 1111")
    messages = json.loads(sdk[0].get_finished_spans()[-1].attributes["gen_ai.input.messages"])
    said = [message["parts"][0]["content"] for message in messages if message["role"] == "user"]
    assert said == ["my card is [redacted]", "[redacted]"]


async def test_a_collector_gets_traces_and_metrics_over_otlp(monkeypatch):
    received = {}

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()

    monkeypatch.setattr(exporting, "FLUSH_S", 60)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.01], daemon=True).start()
        await short_call(f"http://127.0.0.1:{collector.server_port}/")
        await asyncio.to_thread(collector.shutdown)
    [spans] = ExportTraceServiceRequest.FromString(received["/v1/traces"]).resource_spans[0].scope_spans
    [metrics] = ExportMetricsServiceRequest.FromString(received["/v1/metrics"]).resource_metrics[0].scope_metrics
    assert {span.name.split()[0] for span in spans.spans} == {"invoke_agent", "turn", "chat"}
    assert "antiphon.turns" in {metric.name for metric in metrics.metrics}


def test_a_collector_that_never_answers_holds_up_neither_the_call_nor_the_exit(monkeypatch):
    """The exporter would wait for an hour, and every span is sent at once."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        script = (
            "import asyncio; from tests.insight.calls import short_call;"
            f"print(asyncio.run(short_call('http://127.0.0.1:{deaf.getsockname()[1]}')).session.history[-1].item.text)"
        )
        assert (
            subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "That opens at eight.\n"
        )
        deaf.settimeout(1)
        deaf.accept()[0].close()  # it did try


def test_with_nothing_configured_neither_library_is_loaded():
    script = (
        "import sys; from antiphon.testing.virtual_time import run_virtual; from tests.insight.calls import Clinic;"
        "run_virtual(Clinic().eventful_call()); print({'opentelemetry', 'prometheus_client'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
