"""What the streaming recognisers share: a socket for each call, which takes audio before it has opened."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing

from antiphon.errors import ProviderError
from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import failures_of
from antiphon.providers.cascade.hosted.settings import Hosted
from antiphon.providers.cascade.live_words import MAX_SEGMENTS, joined
from antiphon.providers.network.channel import Channel
from antiphon.providers.network.client import Target
from antiphon.providers.network.internet import Internet

OnWords = Callable[[Recognition, bool], None]
OnError = Callable[[ProviderError], None]


class Stream(Channel):
    """A subclass frames the audio and reads the events."""

    target: Target

    def __init__(self, settings: Hosted, on_words: OnWords, on_error: OnError) -> None:
        super().__init__(failures_of(settings))
        self._on_words = on_words
        self._on_error = on_error

    @abstractmethod
    def push(self, pcm: bytes) -> None: ...

    @abstractmethod
    async def flush(self) -> None: ...

    def close(self) -> None:
        self.stop()

    def _on_lost(self, error: ProviderError) -> None:
        self._on_error(error)


class SocketRecogniser(ABC):
    def __init__(self, settings: Hosted) -> None:
        self.patience_s = settings.timeout_s
        self._running: dict[asyncio.Task[None], Stream] = {}

    @abstractmethod
    def _stream(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> Stream: ...

    def listen(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> Stream:
        stream = self._stream(opening, on_words, on_error)
        task = stream.dial(Internet(), stream.target)
        self._running[task] = stream
        task.add_done_callback(self._running.pop)
        for at in range(0, len(opening.pcm), opening.rate * 2):
            stream.push(opening.pcm[at : at + opening.rate * 2])
        return stream

    async def transcribe(self, utterance: Utterance) -> Recognition:
        segments: list[Recognition] = []

        def keep(words: Recognition, final: bool) -> None:
            if final and words.text and len(segments) < MAX_SEGMENTS:
                segments.append(words)

        with closing(self.listen(utterance, keep, lambda _: None)) as stream:
            await stream.flush()
        return joined(segments)

    async def warm(self) -> None:
        """Find out now whether the address, the key and the model are right."""
        with closing(self.listen(Utterance(b"", 16_000), lambda *_: None, lambda _: None)) as stream:
            await stream.ready()

    async def close(self) -> None:
        for stream in self._running.values():
            stream.close()
        await asyncio.gather(*self._running, return_exceptions=True)
