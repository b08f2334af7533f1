"""OpenAI's transcription sessions. The vendor's turn detection is off: a flush commits the audio so far."""

from dataclasses import dataclass

from antiphon.audio.resampling import Resampler
from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import route
from antiphon.providers.cascade.hosted.settings import OpenAILive
from antiphon.providers.cascade.hosted.streaming import OnError, OnWords, SocketRecogniser, Stream
from antiphon.providers.network.client import Target
from antiphon.providers.network.failures import describe
from antiphon.providers.network.frames import SHORTEST_COMMIT_MS, Json, append_audio, bounded, text_of
from antiphon.providers.recognition_hints import openai_transcription

RATE = 24_000
MAX_ITEMS = 64  # awaiting their transcripts


class OpenAILiveRecogniser(SocketRecogniser):
    def __init__(self, settings: OpenAILive) -> None:
        super().__init__(settings)
        self._settings = settings

    def _stream(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> Stream:
        return _Stream(self._settings, opening, on_words, on_error)


@dataclass(slots=True)
class _Item:
    text: str = ""
    final: bool = False


class _Stream(Stream):
    def __init__(self, settings: OpenAILive, opening: Utterance, on_words: OnWords, on_error: OnError) -> None:
        super().__init__(settings, on_words, on_error)
        url = route(settings, "realtime").update_query(intent="transcription")
        self.target = Target(url, {"Authorization": f"Bearer {settings.key}"})
        self._resampler = Resampler(opening.rate, RATE)
        self._items: dict[str, _Item] = {}  # in the order of their audio, which their transcripts need not keep
        self._appends = 0
        self._uncommitted = 0
        self._commits = 0
        self._finals = 0
        audio = {
            "format": {"type": "audio/pcm", "rate": RATE},
            "transcription": openai_transcription(settings.model, settings.languages, opening.vocabulary),
            "turn_detection": None,
        }
        self._send({"type": "session.update", "session": {"type": "transcription", "audio": {"input": audio}}})

    def push(self, pcm: bytes) -> None:
        self._append(self._resampler.push(pcm))

    async def flush(self) -> None:
        if self._uncommitted:
            self._append(bytes(max(0, RATE * SHORTEST_COMMIT_MS // 500 - self._uncommitted)))
            self._send({"type": "input_audio_buffer.commit"})
            self._uncommitted = 0
            self._commits += 1
        commits = self._commits
        await self._until(lambda: self._finals >= commits)

    def _append(self, pcm: bytes) -> None:
        if pcm:
            self._uncommitted += len(pcm)
            self._appends += 1
            self._send_encoded(append_audio(pcm, self._appends))

    def _on_open(self) -> None:
        """It is ready only once the model and the hints have been accepted."""

    def _receive(self, frame: Json) -> None:
        match text_of(frame, "type").removeprefix("conversation.item.input_audio_transcription"):
            case "session.updated" | "transcription_session.updated":
                self._mark_ready()
            case "input_audio_buffer.committed":
                self._item(frame)
            case ".delta":
                self._item(frame).text += text_of(frame, "delta")
                so_far = " ".join(item.text.strip() for item in self._items.values())
                self._on_words(Recognition(bounded(so_far).strip()), False)
            case ".completed":
                item = self._item(frame)
                item.text, item.final = bounded(frame["transcript"]), True
                self._release()
            case ".failed" | "error":
                otherwise = "provider" if self._is_ready else "invalid"
                self._lose(self._failures.reported("reported an error", describe(frame), otherwise))

    def _item(self, frame: Json) -> _Item:
        if len(self._items) > MAX_ITEMS:
            raise ValueError("too many open items")
        return self._items.setdefault(frame["item_id"], _Item())

    def _release(self) -> None:
        for item_id, item in list(self._items.items()):
            if not item.final:
                break
            del self._items[item_id]
            self._finals += 1
            self._on_words(Recognition(item.text.strip()), True)
