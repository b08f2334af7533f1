"""Where OpenAI's two protocols, xAI's and Qwen's differ."""

from typing import ClassVar

from antiphon.providers.network.frames import Json
from antiphon.testing.vendors.items import TRANSCRIPTION, ItemPeer
from antiphon.testing.vendors.peer import Item
from antiphon.testing.vendors.script import Said

_OLD_NAMES = {
    "conversation.item.added": "conversation.item.created",
    **{
        f"response.output_{event}": f"response.{event}"
        for kind in ("audio", "audio_transcript", "text")
        for event in (f"{kind}.delta", f"{kind}.done")
    },
}


class OpenAIPeer(ItemPeer):
    def _configure(self, session: Json) -> None:
        if session["type"] != "realtime":
            raise ValueError("session.type")
        if audio := session.get("audio"):
            if not audio["input"]["format"] == audio["output"]["format"] == {"type": "audio/pcm", "rate": 24_000}:
                raise ValueError("format")
            self.voice = audio["output"].get("voice")
            self._detect(audio["input"]["turn_detection"])


class LegacyPeer(ItemPeer):
    names = _OLD_NAMES
    assistant_text = "text"
    assistant_audio = "audio"
    names_calls: ClassVar[bool] = False

    def _blank_session(self) -> Json:
        return {}

    def _configure(self, session: Json) -> None:
        if session.keys() & {"type", "audio", "output_modalities"}:
            raise ValueError("a field of the newer protocol")
        self.voice = session.get("voice", self.voice)
        if "turn_detection" in session:
            self._detect(session["turn_detection"])


class QwenPeer(LegacyPeer):
    assistant_text = "output_text"
    names_calls = True
    input_rate = 16_000
    unsupported = ("conversation.item.truncate",)
    echoes = False
    busy: ClassVar[Json] = {
        "code": "invalid_value",
        "message": "Another response is in progress.",
        "param": "response.create",
    }

    def _configure(self, session: Json) -> None:
        if "turn_detection" in session and any(frame["type"].endswith(".append") for frame in self.received):
            raise ValueError("turn_detection is frozen")
        if session.get("input_audio_format", "pcm") != "pcm":
            raise ValueError("format")
        super()._configure(session)

    def _tool_name(self, tool: Json) -> str:
        return str(tool["function"]["name"])

    def _request(self, frame: Json) -> None:
        if any(item.role == "user" for item in self.items):
            super()._request(frame)
        else:
            self._reject(frame, "invalid_value", "The conversation has no user message.", param="response.create")

    def _is_busy(self) -> bool:
        return super()._is_busy() or (self._speaking and self._smart)

    def _interrupts(self) -> bool:
        return not self._smart  # which waits to see whether the turn is valid

    @property
    def _smart(self) -> bool:
        return self._detection is not None and self._detection["type"] == "smart_turn"

    def _end_turn(self, item_id: str, said: Said) -> None:
        if said.invalid:
            self._event("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=0, reason="turn_invalid")
        else:
            super()._end_turn(item_id, said)

    def _preview(self, item_id: str, text: str) -> None:
        settled, _, last = text.rpartition(" ")
        self._event(f"{TRANSCRIPTION}.delta", item_id=item_id, text=settled, stash=f" {last}")

    def _transcribe(self, item: Item) -> None:
        self._event(f"{TRANSCRIPTION}.completed", item_id=item.id, transcript=item.text)

    def _usage(self, status: str) -> Json:
        details = {"input_tokens_details": {"audio_tokens": 6}, "output_tokens_details": {"audio_tokens": 15}}
        return {"usage": {"input_tokens": 10, "output_tokens": 20, **details}} if status == "completed" else {}


class XaiPeer(ItemPeer):
    echoes = False
    out_of_band = False
    busy: ClassVar[Json] = {"code": "invalid_operation", "message": "Conversation already has an active response"}
    _billed_s = 0

    def expire(self) -> None:
        self.close(1000)

    def _blank_session(self) -> Json:
        return {}

    def _configure(self, session: Json) -> None:
        if audio := session.get("audio"):
            self.input_rate, self.output_rate = audio["input"]["format"]["rate"], audio["output"]["format"]["rate"]
            self.voice = session.get("voice")
            self._detect(session["turn_detection"])

    def _request(self, frame: Json) -> None:
        if self._is_busy() or not (frame.get("response") and self.items and self.items[-1].role == "assistant"):
            super()._request(frame)
        else:
            self.observed.violations.append("response.create: instructions alone get no answer")

    def _create(self, frame: Json) -> None:
        item = frame["item"]
        if item["type"] == "function_call":
            self._reject(frame, "invalid_value", "A call cannot be seeded.")
        elif item["type"] != "force_message":
            super()._create(frame)
        elif self._is_busy():
            self._reject(frame, **self.busy)
        else:
            self._respond({}, self._read(item["content"][0]["text"]))

    def _preview(self, item_id: str, text: str) -> None:
        self._event(f"{TRANSCRIPTION}.updated", item_id=item_id, transcript=text)
        self._event(f"{TRANSCRIPTION}.completed", item_id=item_id, transcript=text, status="in_progress")

    def _transcribe(self, item: Item) -> None:
        self._event(f"{TRANSCRIPTION}.completed", item_id=item.id, transcript=item.text)

    def _usage(self, status: str) -> Json:
        self._billed_s += 2
        return {
            "usage": {
                "input_tokens": 10,
                "output_tokens": 20,
                "total_tokens": 30,
                "billable_audio_seconds": self._billed_s,
            }
        }
