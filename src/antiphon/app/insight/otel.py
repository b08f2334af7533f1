"""Sessions as OpenTelemetry traces and metrics, by the GenAI conventions. It uses the API alone."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import orjson
from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode

from antiphon.app.insight.measures import BUCKETS_S, MEASURES, Measure
from antiphon.app.insight.meter import FAILED_ENDINGS, Meter, epoch_ms
from antiphon.app.insight.records import Turn
from antiphon.core.context import Message
from antiphon.runtime.events import Event, Subscriber
from antiphon.runtime.session import Session
from antiphon.words.redaction import redact_turns

Attributes = dict[str, Any]

_TOKEN_BUCKETS = [4**power for power in range(14)]  # as the conventions advise
_NS_PER_MS = 1_000_000
# These become span events, with the fields named. Messages are left out, as a provider's may quote the caller.
_NOTED = {
    "assistant.paused": ("stop_ms",),
    "assistant.resumed": (),
    "approval.requested": ("operation_id",),
    "approval.resolved": ("approved",),
    "objective.breached": ("objective", "limit_ms", "measured_ms"),
    "provider.degraded": ("code",),
    "provider.reconnecting": ("code",),
    "provider.reconnected": ("provider", "rotated"),
    "session.detached": (),
    "session.resumed": (),
    "session.success": ("success",),
    "agent.changed": ("name",),
    "error": ("code",),
}


class OpenTelemetry:
    """Without providers it takes the process's own."""

    def __init__(
        self, traces: trace.TracerProvider | None, meters: metrics.MeterProvider | None, *, content: bool
    ) -> None:
        self.tracer = trace.get_tracer("antiphon", tracer_provider=traces)
        meter = metrics.get_meter("antiphon", meter_provider=meters)
        self.tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS
        )
        self._instruments = {measure: _instrument(meter, measure) for measure in MEASURES}
        self._content = content
        self._ending: set[asyncio.Future[None]] = set()

    def note(self, measure: Measure, value: float, labels: tuple[str, ...]) -> None:
        amount = value / 1000 if measure.kind == "time" else value
        self._instruments[measure](amount, dict(zip(measure.labels, labels, strict=True)))

    def tracer_of(self, session: Session, meter: Meter) -> Subscriber:
        """It must get each event after the meter."""
        return _CallTrace(self, session, meter).on_event

    def end_call(self, span: Span, session: Session, at_ns: int) -> None:
        """Words are added only now, since a secret that was given over several turns shows only in the whole."""
        if not (self._content and span.is_recording()):
            span.end(at_ns)
            return
        said = [entry.item for entry in session.history if isinstance(entry.item, Message)]
        ending = asyncio.get_running_loop().run_in_executor(None, _end_with_words, span, said, at_ns)
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)

    async def finish(self) -> None:
        await asyncio.gather(*self._ending)


def _instrument(meter: metrics.Meter, measure: Measure) -> Callable[[float, Attributes], None]:
    name = f"antiphon.{measure.name}"
    match measure.kind:
        case "time":
            return meter.create_histogram(
                name, "s", measure.meaning, explicit_bucket_boundaries_advisory=BUCKETS_S
            ).record
        case "count":
            return meter.create_counter(name, description=measure.meaning).add
        case "level":
            return meter.create_up_down_counter(name, description=measure.meaning).add


def _end_with_words(span: Span, said: Sequence[Message], at_ns: int) -> None:
    texts = redact_turns([(message.role, message.text) for message in said], closed=True)
    messages = [
        {"role": message.role, "parts": [{"type": "text", "content": text}]}
        for message, text in zip(said, texts, strict=True)
    ]
    span.set_attribute("gen_ai.input.messages", orjson.dumps(messages).decode())
    span.end(at_ns)


class _CallTrace:
    """A span for the session, one under it for each turn, and one under that for each response and tool."""

    def __init__(self, otel: OpenTelemetry, session: Session, meter: Meter) -> None:
        self._otel = otel
        self._session = session
        self._meter = meter
        self._model: Attributes = {}
        self._call: Span = trace.INVALID_SPAN
        self._turn: tuple[Span, Turn] | None = None
        self._parts: dict[str, Span] = {}  # by response or call id
        self._tokens = {"input": 0, "output": 0}
        self._origin_ns = self._active_ns = 0

    def on_event(self, event: Event) -> None:
        if handler := _HANDLERS.get(event.type):
            handler(self, event, epoch_ms(event) * _NS_PER_MS)
        if event.type in _NOTED:
            fields = {name: event.payload[name] for name in _NOTED[event.type] if event.payload.get(name) is not None}
            self._parent.add_event(event.type, fields, epoch_ms(event) * _NS_PER_MS)

    @property
    def _parent(self) -> Span:
        return self._turn[0] if self._turn else self._call

    def _start(
        self, name: str, parent: Span, at_ns: int, fields: Attributes, kind: SpanKind = SpanKind.INTERNAL
    ) -> Span:
        context = trace.set_span_in_context(parent, Context())
        fields = fields | {"gen_ai.conversation.id": self._session.id}
        return self._otel.tracer.start_span(name, context, kind, fields, start_time=at_ns)

    def started(self, event: Event, at_ns: int) -> None:
        session = self._session
        self._origin_ns = at_ns - event.payload["at_ms"] * _NS_PER_MS
        self.connected(event, at_ns)
        fields = {"gen_ai.agent.name": session.agent.name, "antiphon.channel": session.call.channel}
        fields |= self._model | {"gen_ai.operation.name": "invoke_agent"}
        self._call = self._start(f"invoke_agent {session.agent.name}", trace.get_current_span(), at_ns, fields)

    def connected(self, event: Event, at_ns: int) -> None:
        info = self._session.info
        names = {"gen_ai.provider.name": info.provider, "gen_ai.request.model": info.model}
        self._model = names | {"gen_ai.operation.name": "chat"}

    def committed(self, event: Event, at_ns: int) -> None:
        self._end_turn()
        turn, self._active_ns = self._meter.turn, at_ns
        began_ns = self._origin_ns + turn.at_ms * _NS_PER_MS
        self._turn = self._start("turn", self._call, began_ns, {"antiphon.turn.id": turn.id}), turn

    def _end_turn(self) -> None:
        """A turn's span runs to its last response or tool, and leaves out the silence after it."""
        if self._turn:
            (span, turn), self._turn = self._turn, None
            fields = {name: getattr(turn, name) for name in ("end_of_turn_ms", "wait_ms", "holding_wait_ms", "repair")}
            fields |= {f"stage.{stage}_ms": stage_ms for stage, stage_ms in turn.stages.items()} | {"cost": turn.cost}
            span.set_attributes({f"antiphon.{name}": value for name, value in fields.items() if value is not None})
            span.end(self._active_ns)

    def released(self, event: Event, at_ns: int) -> None:
        response_id, kind = event.payload["response_id"], event.payload["kind"]
        fields = {"antiphon.response.kind": kind, "antiphon.response.id": response_id}
        if kind == "reply":
            fields |= self._model | {"gen_ai.output.type": "speech"}
            span = self._start(f"chat {fields['gen_ai.request.model']}", self._parent, at_ns, fields, SpanKind.CLIENT)
        else:
            span = self._start(f"speak {kind}", self._parent, at_ns, fields)
        self._parts[response_id] = span

    def response_ended(self, event: Event, at_ns: int) -> None:
        if span := self._parts.pop(event.payload["response_id"], None):
            names = ("interrupted", "generated_ms", "heard_ms")
            span.set_attributes({f"antiphon.{name}": event.payload[name] for name in names})
            self._end_part(span, at_ns)

    def tool_started(self, event: Event, at_ns: int) -> None:
        call_id, name = event.payload["call_id"], event.payload["name"]
        fields = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
        # A lookup may begin before its turn has ended, and so before that has a span.
        parent = self._call if self._meter.listening else self._parent
        self._parts[call_id] = self._start(f"execute_tool {name}", parent, at_ns, fields)

    def tool_finished(self, event: Event, at_ns: int) -> None:
        if span := self._parts.pop(event.payload["call_id"], None):
            if event.payload["status"] in ("failed", "unknown"):
                _fail(span, event.payload["status"])
            self._end_part(span, at_ns)

    def _end_part(self, span: Span, at_ns: int) -> None:
        span.end(at_ns)
        self._active_ns = at_ns

    def used(self, event: Event, at_ns: int) -> None:
        for side in self._tokens:
            if tokens := event.payload[f"{side}_tokens"]:
                self._tokens[side] += tokens
                self._otel.tokens.record(tokens, self._model | {"gen_ai.token.type": side})

    def ended(self, event: Event, at_ns: int) -> None:
        for span in self._parts.values():
            self._end_part(span, at_ns)
        self._end_turn()
        reason = event.payload["reason"]
        self._call.set_attribute("antiphon.end_reason", reason)
        self._call.set_attributes({f"gen_ai.usage.{side}_tokens": tokens for side, tokens in self._tokens.items()})
        if reason in FAILED_ENDINGS:
            _fail(self._call, reason)
        self._otel.end_call(self._call, self._session, at_ns)


def _fail(span: Span, cause: str) -> None:
    span.set_attribute("error.type", cause)
    span.set_status(StatusCode.ERROR)


_HANDLERS = {
    "session.started": _CallTrace.started,
    "session.ended": _CallTrace.ended,
    "provider.reconnected": _CallTrace.connected,
    "user.turn.committed": _CallTrace.committed,
    "assistant.turn.started": _CallTrace.released,
    "assistant.turn.ended": _CallTrace.response_ended,
    "tool.started": _CallTrace.tool_started,
    "tool.finished": _CallTrace.tool_finished,
    "usage": _CallTrace.used,
}
