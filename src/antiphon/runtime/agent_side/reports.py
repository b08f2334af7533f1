"""The public events of a response, from the moment that it may be heard."""

from antiphon.runtime.agent_side.utterance import Utterance
from antiphon.runtime.line import Line
from antiphon.runtime.user_side.listening import Listening
from antiphon.words.speaking.speakable import visual_parts


class Reports:
    def __init__(self, line: Line, listening: Listening) -> None:
        self._line = line
        self._listening = listening
        self._answered_turn: str | None = None

    def announce(self, utterance: Utterance) -> None:
        line, request = self._line, utterance.request
        utterance.announced = True
        turn = self._listening.last_turn
        if turn and turn.id != self._answered_turn and not request.id:
            utterance.answers_ms = turn.ended_ms
        details = {"kind": utterance.purpose, "request_id": request.id or None, "private": request.private}
        line.publish("assistant.turn.started", utterance.id, response_id=utterance.id, **details)
        if utterance.alignment.text:
            line.publish("assistant.text.delta", utterance.id, response_id=utterance.id, text=utterance.alignment.text)
        if utterance.generated:
            self.generated(utterance)

    def first_sound(self, utterance: Utterance) -> None:
        line, response_id = self._line, utterance.id
        turn, stages = self._listening.last_turn, {}
        if turn and utterance.answers_ms is not None:
            stages = utterance.stages(turn.transcribed_ms if line.link.previews else None)
            # A holding phrase is timed apart, and the real answer is still to come.
            self._answered_turn = self._answered_turn if utterance.purpose == "phrase" else turn.id
        wait_ms = sum(stages.values()) if stages else None
        details = {"kind": utterance.purpose, "wait_ms": wait_ms, "stages": stages}
        line.publish("assistant.audio.started", response_id, response_id=response_id, **details)

    def caption(self, utterance: Utterance) -> None:
        text = utterance.alignment.text_at(utterance.playout.heard_ms)
        if len(text) > len(utterance.caption):
            utterance.caption = text
            self._line.publish("assistant.caption", utterance.id, response_id=utterance.id, text=text)

    def generated(self, utterance: Utterance) -> None:
        line, text = self._line, utterance.alignment.text
        line.publish("assistant.generation.ended", utterance.id, response_id=utterance.id, status=utterance.status)
        if utterance.status == "voiceless":
            unspoken = text.strip().removeprefix(utterance.alignment.text_at(utterance.playout.generated_ms))
            line.publish("assistant.text.fallback", utterance.id, response_id=utterance.id, text=unspoken.strip())
        elif not utterance.request.text_only and (parts := visual_parts(text)):
            line.publish("assistant.text.fallback", utterance.id, response_id=utterance.id, text="\n".join(parts))
