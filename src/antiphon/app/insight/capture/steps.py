"""What the caller, the application and the line did in a stored call, as a scenario's steps.

The stand-in voice has a pace of its own, so each step is timed from what the agent was doing, not from the start.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from antiphon.app.insight.capture.call import StoredCall, seconds
from antiphon.app.insight.records import Response
from antiphon.core import inputs
from antiphon.testing.scenarios.staging.director import REACTION_S
from antiphon.testing.tones import WORD_S

Step = dict[str, Any]

BACKCHANNEL = "mm-hm"  # the words of a discarded turn are not stored
CUT_WORDS = 0.3  # how far into the next word a cut is put
MIN_WORD_S = 0.12  # the stand-in recogniser needs this long for each
_REQUESTS: dict[str, Step] = {
    "say": {"app": "say"},
    "notice": {"app": "say", "with": {"interruptible": False}},
    "announcement": {"app": "announce", "with": {"private": False, "attempts": 1}},
}


@dataclass(frozen=True, slots=True)
class _Act:
    at_ms: int
    until_ms: int
    step: Step


def steps_of(call: StoredCall) -> list[Step]:
    steps: list[Step] = []
    before = _Act(-1, 0, {})
    for act in sorted((*_turns(call), *_others(call)), key=lambda act: act.at_ms):
        waits, after_s = _timing(call, before, act)
        steps += [*waits, ({"after": after_s} if after_s else {}) | act.step]
        before = act
    return steps


def _turns(call: StoredCall) -> Iterator[_Act]:
    for turn in call.turns:
        text, until_ms = call.words[turn.id or ""], turn.speech_ended_at_ms or turn.at_ms
        if turn.typed:
            yield _Act(turn.at_ms, turn.at_ms, {"app": "send_text", "text": text})
        else:
            lasts_s = min(300, max(seconds(until_ms - turn.at_ms), round(MIN_WORD_S * len(text.split()), 2)))
            yield _Act(turn.at_ms, until_ms, {"say": text, "lasts": lasts_s})


def _others(call: StoredCall) -> Iterator[_Act]:
    began_ms = dropped_ms = 0
    paused = False
    for at_ms, kind, payload in call.events:
        match kind:
            case "user.speech.started":
                began_ms, paused = payload["at_ms"], False
            case "assistant.paused":
                paused = True
            case "user.turn.discarded" if paused:
                yield _Act(began_ms, began_ms + round(WORD_S * 1000), {"say": BACKCHANNEL})
            case "provider.reconnecting":
                yield _Act(at_ms, at_ms, {"fault": "drop"})
            case "session.detached":
                dropped_ms = at_ms
            case "session.resumed" if dropped_ms:
                yield _Act(dropped_ms, at_ms, {"fault": "offline", "for": seconds(at_ms - dropped_ms)})
                dropped_ms = 0
            case "assistant.turn.started" if payload["kind"] in _REQUESTS:
                if text := call.words.get(payload["response_id"]):
                    yield _Act(at_ms, at_ms, _REQUESTS[payload["kind"]] | {"text": text})
    for at_ms, record in call.journal:
        match record:
            case inputs.Decided():
                yield _Act(at_ms, at_ms, {"app": "decide", "text": record.approved})
            case inputs.InterruptRequested():
                yield _Act(at_ms, at_ms, {"app": "interrupt"})
            case inputs.EndRequested(after_speech=False):
                if (playing := _playing(call, at_ms)) and playing.heard_ms < playing.generated_ms:
                    yield _Act(at_ms, at_ms, {"hang_up": True})


def _acted(call: StoredCall) -> list[Response]:
    """A private line leaves no words to act out, and a reply that only calls a tool makes no sound."""
    responses = call.responses.values()
    return [each for each in responses if each.id in call.words or (each.generated_ms and each.kind not in _REQUESTS)]


def _playing(call: StoredCall, at_ms: int) -> Response | None:
    return next((each for each in _acted(call) if each.at_ms < at_ms <= (each.ended_at_ms or 0)), None)


def _timing(call: StoredCall, before: _Act, act: _Act) -> tuple[list[Step], float]:
    """The steps that wait for the agent, and the seconds from the last of them."""
    responses = _acted(call)
    playing = _playing(call, act.at_ms)
    if playing and playing.at_ms >= before.at_ms:
        only = {"where": {"kind": playing.kind}}
        starts, ends = ({"until": {"event": f"assistant.{name}", **only}} for name in ("audio.started", "turn.ended"))
        earlier = sum(each.kind == playing.kind and before.at_ms <= each.at_ms < playing.at_ms for each in responses)
        return [*[starts, ends] * earlier, starts], seconds(_place_ms(call, playing, act.at_ms))
    if playing:
        return [], seconds(_place_ms(call, playing, act.at_ms) - _place_ms(call, playing, before.until_ms))
    endings = [each.ended_at_ms for each in responses if before.at_ms <= (each.ended_at_ms or 0) < act.at_ms]
    busy = any(run.at_ms <= act.at_ms < run.at_ms + (run.wait_ms or 0) for run in call.runs.values())
    if endings and not busy:
        return [{"wait": "idle"}], seconds(act.at_ms - max(filter(None, endings), default=0) - REACTION_S * 1000)
    return [], seconds(act.at_ms - before.until_ms)


def _place_ms(call: StoredCall, response: Response, at_ms: int) -> float:
    """How far into a response the stand-in has got at the same word. A cut falls just after the last that was heard."""
    words: float = len(call.words.get(response.id, "").split())
    until_ms = response.ended_at_ms or at_ms
    if response.interrupted:
        words, until_ms = words + CUT_WORDS, response.stopped_at_ms - response.stops_ms[-1]
    return words * WORD_S * 1000 * (at_ms - response.at_ms) / max(1, until_ms - response.at_ms)
