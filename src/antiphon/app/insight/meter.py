"""Turns one session's events into measurements. It is the same for a live session and a stored one."""

from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar

from antiphon.app.insight import measures
from antiphon.app.insight.measures import Measure, Sink
from antiphon.app.insight.records import Response, ToolRun, Turn
from antiphon.ports.provider import Usage

if TYPE_CHECKING:
    from antiphon.runtime.events import Event

Payload = Mapping[str, Any]

FAILED_ENDINGS = frozenset(
    {"error", "provider_failed", "transport_failed", "protocol_error", "disconnected", "shutdown"}
)
# Speech that begins this soon after a turn was ended cannot be a reaction to the answer.
CUT_OFF_MS = 500


class Meter:
    """`kept` bounds the turns that it remembers. A payload must hold its event's `turn_id`."""

    def __init__(self, sink: Sink, kept: int | None = None) -> None:
        self.turn = Turn(None, 0)  # the last that was committed
        self.turns = deque([self.turn], maxlen=kept)
        self.responses: dict[str, Response] = {}  # those that have not ended
        self.success: bool | None = None
        self._sink = sink
        self._open: Turn | None = None
        self._answering: dict[str, Turn] = {}
        self._running: dict[str, ToolRun] = {}

    @property
    def listening(self) -> bool:
        return self._open is not None

    @property
    def all_turns(self) -> list[Turn]:
        """With the one that is still open, in which early replies may already have spent something."""
        return [*self.turns, self._open] if self._open else [*self.turns]

    def add(self, at_ms: int, kind: str, payload: Payload) -> None:
        if handler := self.HANDLERS.get(kind):
            handler(self, at_ms, payload)

    def _note(self, measure: Measure, value: float = 1, *labels: str) -> None:
        self._sink(measure, value, labels)

    def _started(self, at_ms: int, payload: Payload) -> None:
        self._note(measures.LIVE)
        if payload.get("reopened"):
            self._note(measures.RESUMES, 1, "reopened")

    def _ended(self, at_ms: int, payload: Payload) -> None:
        self._note(measures.LIVE, -1)
        reason = payload["reason"]
        if reason != "moved":  # it goes on in another worker
            self._note(measures.ENDED, 1, reason, _word(reason not in FAILED_ENDINGS))
        if self.success is not None:
            self._note(measures.SUCCESS, 1, _word(self.success))
            self.success = None

    def _success(self, at_ms: int, payload: Payload) -> None:
        self.success = payload["success"]

    def _speech_started(self, at_ms: int, payload: Payload) -> None:
        self._open = Turn(payload["turn_id"], payload["at_ms"])

    def _committed(self, at_ms: int, payload: Payload) -> None:
        before, turn = self.turn, Turn(payload["turn_id"], at_ms)
        if self._open and self._open.id == turn.id:
            turn, self._open = self._open, None
        turn.typed, turn.speech_ended_at_ms = payload["typed"], at_ms - payload["silence_ms"]
        self.turn = turn
        self.turns.append(turn)
        self._note(measures.TURNS)
        if turn.typed:
            return
        turn.end_of_turn_ms = payload["silence_ms"]
        self._note(measures.END_OF_TURN, payload["silence_ms"])
        if before.speech_ended_at_ms is not None and before.end_of_turn_ms is not None:
            before.cut_off = turn.at_ms - (before.speech_ended_at_ms + before.end_of_turn_ms) < CUT_OFF_MS
            if before.cut_off:
                self._note(measures.CUT_OFFS)

    def _discarded(self, at_ms: int, payload: Payload) -> None:
        """What happened during a backchannel belongs to the turn before it."""
        if turn := self._open:
            self._open = None
            self.turn.tools += turn.tools
            _spend(self.turn, turn.usage, turn.cost)

    def _transcribed(self, at_ms: int, payload: Payload) -> None:
        if payload.get("repair"):
            self._note(measures.REPAIRS)
            self.turn.repair = True

    def _released(self, at_ms: int, payload: Payload) -> None:
        response = self.responses[payload["response_id"]] = Response(payload["response_id"], payload["kind"], at_ms)
        self._answering[response.id] = self.turn
        self.turn.responses.append(response)

    def _audible(self, at_ms: int, payload: Payload) -> None:
        if response := self.responses.get(payload["response_id"]):
            response.at_ms = at_ms
            if payload["wait_ms"] is not None:
                turn = self._answering[response.id]
                response.stages = _with_tools(payload["stages"], turn, at_ms - payload["wait_ms"], at_ms)
                self._waited(response, payload["wait_ms"])

    def _waited(self, response: Response, wait_ms: int) -> None:
        response.wait_ms, turn = wait_ms, self._answering[response.id]
        if response.kind != "phrase":
            turn.wait_ms, turn.stages = wait_ms, response.stages
        elif not any(each.wait_ms is not None for each in turn.responses if each is not response):
            turn.holding_wait_ms = wait_ms

    def _paused(self, at_ms: int, payload: Payload) -> None:
        """With no turn open, it is for a listener that has dropped."""
        if self.listening and (response := self.responses.get(payload["response_id"])):
            response.paused, response.stopped_at_ms = True, at_ms
            response.stops_ms.append(payload["stop_ms"])
            self._note(measures.STOP, payload["stop_ms"])

    def _went_on(self, at_ms: int, payload: Payload) -> None:
        if (response := self.responses.get(payload["response_id"])) and response.paused:
            response.paused = False
            self._note(measures.FALSE_STOPS)

    def _response_ended(self, at_ms: int, payload: Payload) -> None:
        if not (response := self.responses.pop(payload["response_id"], None)):
            return
        response.ended_at_ms = at_ms
        response.generated_ms, response.heard_ms = payload["generated_ms"], payload["heard_ms"]
        # A hang-up or a failed voice also ends a response early, but only the user's speech pauses it first.
        response.interrupted = payload["interrupted"] and response.paused
        if payload["sent_ms"]:
            self._note(measures.RESPONSES)
        if response.interrupted:
            self._note(measures.INTERRUPTIONS)
        if response.wait_ms is not None:
            response.stages["line"] = max(0, (payload["wait_ms"] or 0) - response.wait_ms)
            self._waited(response, sum(response.stages.values()))
            self._note_wait(response)
        del self._answering[response.id]

    def _note_wait(self, response: Response) -> None:
        if response.kind != "phrase":
            self._note(measures.WAIT, response.wait_ms or 0)
            for stage, stage_ms in response.stages.items():
                self._note(measures.STAGE, stage_ms, stage)
        elif response.wait_ms == self._answering[response.id].holding_wait_ms:
            self._note(measures.HOLDING_WAIT, response.wait_ms or 0)

    def _tool_started(self, at_ms: int, payload: Payload) -> None:
        run = self._running[payload["call_id"]] = ToolRun(payload["call_id"], payload["name"], at_ms)
        (self._open or self.turn).tools.append(run)

    def _tool_finished(self, at_ms: int, payload: Payload) -> None:
        """Timed from its start, since the event's own wait includes the read-back and the user's yes."""
        if run := self._running.pop(payload["call_id"], None):
            run.wait_ms, run.status = at_ms - run.at_ms, payload["status"]
            self._note(measures.TOOL_WAIT, run.wait_ms, run.name, payload["status"])

    def _used(self, at_ms: int, payload: Payload) -> None:
        usage = {unit: payload[unit] for unit in Usage.__slots__ if payload.get(unit)}
        _spend(self._open or self.turn, usage, payload["cost"])
        for unit, amount in usage.items():
            self._note(measures.USAGE, amount, unit)
        if payload["cost"]:
            self._note(measures.COST, payload["cost"])

    def _reconnected(self, at_ms: int, payload: Payload) -> None:
        self._note(measures.RECONNECTS, 1, "rotated" if payload["rotated"] else "restored")

    def _breached(self, at_ms: int, payload: Payload) -> None:
        self._note(measures.BREACHES, 1, payload["objective"])
        turns = (turn for turn in reversed(self.turns) for each in turn.responses if each.id == payload["response_id"])
        next(turns, self.turn).breaches.append(payload["objective"])

    HANDLERS: ClassVar[Mapping[str, Callable[["Meter", int, Payload], None]]] = {
        "session.started": _started,
        "session.ended": _ended,
        "session.success": _success,
        "session.detached": lambda self, at_ms, payload: self._note(measures.RESUMES, 1, "dropped"),
        "session.resumed": lambda self, at_ms, payload: self._note(measures.RESUMES, 1, "resumed"),
        "user.speech.started": _speech_started,
        "user.turn.committed": _committed,
        "user.turn.discarded": _discarded,
        "user.transcript.final": _transcribed,
        "assistant.turn.started": _released,
        "assistant.audio.started": _audible,
        "assistant.paused": _paused,
        "assistant.resumed": _went_on,
        "assistant.turn.ended": _response_ended,
        "tool.started": _tool_started,
        "tool.finished": _tool_finished,
        "usage": _used,
        "provider.reconnecting": lambda self, at_ms, payload: self._note(measures.RECONNECTS, 1, "lost"),
        "provider.reconnected": _reconnected,
        "error": lambda self, at_ms, payload: self._note(measures.ERRORS, 1, str(payload.get("code"))),
        "objective.breached": _breached,
    }


def epoch_ms(event: "Event") -> int:
    return round(datetime.fromisoformat(event.timestamp).timestamp() * 1000)


def _word(truth: bool) -> str:
    return "true" if truth else "false"


def _spend(turn: Turn, usage: Mapping[str, float], cost: float) -> None:
    turn.cost += cost
    for unit, amount in usage.items():
        turn.usage[unit] = turn.usage.get(unit, 0) + amount


def _with_tools(stages: Mapping[str, int], turn: Turn, since_ms: int, until_ms: int) -> dict[str, int]:
    """Tools run before the reply that speaks is asked for, so their time comes out of `decision`."""
    tools_ms = 0
    for run in turn.tools:  # in order of starting, and those that overlap count once
        ended_ms = min(until_ms, until_ms if run.wait_ms is None else run.at_ms + run.wait_ms)
        tools_ms += max(0, ended_ms - max(since_ms, run.at_ms))
        since_ms = max(since_ms, ended_ms)
    tools_ms = min(tools_ms, stages["decision"])
    first = {"recognition": stages["recognition"], "decision": stages["decision"] - tools_ms, "tools": tools_ms}
    return first | {stage: stage_ms for stage, stage_ms in stages.items() if stage not in first}
