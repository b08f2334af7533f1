"""OpenAI's transcription sessions. The vendor's turn detection is off: a flush commits the audio so far."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import orjson
from yarl import URL

from antiphon.audio.resampling import Resampler
from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import Pool, route
from antiphon.providers.cascade.hosted.refusals import refusal
from antiphon.providers.cascade.hosted.settings import OpenAILive
from antiphon.providers.cascade.hosted.socket import OnError, OnWords, SocketRecogniser, SocketStream

RATE = 24_000
MIN_COMMIT = RATE // 10 * 2  # less than 100 ms is refused
MAX_ITEMS = 64  # awaiting their transcripts


class OpenAILiveRecogniser(SocketRecogniser):
    def __init__(self, settings: OpenAILive, pool: Pool) -> None:
        super().__init__(settings, pool)
        self._settings = settings

    def _prepare(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> tuple[SocketStream, URL, str]:
        url = route(self._settings, "realtime").update_query(intent="transcription")
        return _Stream(self._settings, opening, on_words, on_error), url, f"Bearer {self._settings.key}"


@dataclass(slots=True)
class _Item:
    text: str = ""
    final: bool = False


class _Stream(SocketStream):
    def __init__(self, settings: OpenAILive, opening: Utterance, on_words: OnWords, on_error: OnError) -> None:
        super().__init__(settings, on_words, on_error)
        self._resampler = Resampler(opening.rate, RATE)
        self._items: dict[str, _Item] = {}  # in the order of their audio, which their transcripts need not keep
        self._uncommitted = 0
        self._commits = 0
        self._finals = 0
        fields = {"model": settings.model, "languages": settings.languages, "keywords": list(opening.vocabulary)}
        audio = {
            "format": {"type": "audio/pcm", "rate": RATE},
            "transcription": {name: value for name, value in fields.items() if value},
            "turn_detection": None,
        }
        self._send({"type": "session.update", "session": {"type": "transcription", "audio": {"input": audio}}})

    def push(self, pcm: bytes) -> None:
        self._append(self._resampler.push(pcm))

    async def flush(self) -> None:
        if self._uncommitted:
            self._append(bytes(max(0, MIN_COMMIT - self._uncommitted)))
            self._send({"type": "input_audio_buffer.commit"})
            self._uncommitted = 0
            self._commits += 1
        commits = self._commits
        await self._until(lambda: self._finals >= commits)

    def _append(self, pcm: bytes) -> None:
        if pcm:
            self._uncommitted += len(pcm)
            self._send({"type": "input_audio_buffer.append", "audio": b64encode(pcm).decode()})

    def _receive(self, event: dict[str, Any]) -> None:
        match event.get("type", "").removeprefix("conversation.item.input_audio_transcription"):
            case "input_audio_buffer.committed":
                self._item(event)
            case ".delta":
                self._item(event).text += event.get("delta") or ""
                self._on_words(Recognition(" ".join(item.text.strip() for item in self._items.values()).strip()), False)
            case ".completed":
                item = self._item(event)
                item.text, item.final = event["transcript"], True
                self._release()
            case ".failed" | "error":
                self._fail(refusal(self._settings, 500, orjson.dumps(event)))

    def _item(self, event: dict[str, Any]) -> _Item:
        if len(self._items) > MAX_ITEMS:
            raise ValueError("too many open items")
        return self._items.setdefault(event["item_id"], _Item())

    def _release(self) -> None:
        for item_id, item in list(self._items.items()):
            if not item.final:
                break
            del self._items[item_id]
            self._finals += 1
            self._on_words(Recognition(item.text.strip()), True)
