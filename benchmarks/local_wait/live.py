"""Plays recordings to Antiphon in real time, and measures the waveform that comes back."""

import asyncio
import contextlib
import math

import numpy as np

from antiphon.app.host import Host
from antiphon.ports.transport import TransportInfo
from antiphon.runtime.events import Event
from antiphon.transports.clocked import ClockedTransport
from benchmarks.local_wait.turns import RATE, Result, Turn, first_sound_s

_OUTPUT_RATE = 24_000
_GIVE_UP_S = 6.0
_LONG_ANSWER = "Our offices are open every weekday from early in the morning until well into the evening."


class _Caller(ClockedTransport):
    def __init__(self) -> None:
        super().__init__(TransportInfo("file", RATE, _OUTPUT_RATE, acknowledges=True, clears=True))
        self.microphone = b""
        self.heard = bytearray()
        self._sent = 0

    @property
    def now_s(self) -> float:
        return self._loop.time() - self._started_at

    async def until(self, at_s: float) -> None:
        await asyncio.sleep(at_s - self.now_s)

    def _sound(self, pcm: bytes, silent_samples: int) -> None:
        self.heard += pcm + bytes(2 * silent_samples)

    def _listen(self, elapsed_s: float) -> None:
        start, self._sent = self._sent, 2 * int(elapsed_s * RATE)
        self._uplink.hear(self.microphone[start : self._sent].ljust(self._sent - start, b"\0"))


async def ask(host: Host, turn: Turn) -> Result:
    """One call for one turn. It hangs up once the answer has begun."""
    caller = _Caller()
    caller.microphone = turn.pcm
    session = await host.session(caller)
    events: list[tuple[float, Event]] = []
    answered: asyncio.Future[tuple[float, Event]] = asyncio.get_running_loop().create_future()

    def note(event: Event) -> None:
        if event.type.startswith(("user.", "assistant.")):
            events.append((caller.now_s, event))
        if event.type == "assistant.audio.started" and caller.now_s > turn.end and not answered.done():
            answered.set_result(events[-1])

    session.subscribe(note)
    async with session:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(answered), turn.end + _GIVE_UP_S)
        await asyncio.sleep(0.3)

    def texts(kind: str) -> list[str]:
        return [event.payload["text"] for _, event in events if event.type == kind]

    wait_s, stages = math.inf, {}
    if answered.done():
        at_s, started = answered.result()
        wait_s = first_sound_s(bytes(caller.heard), _OUTPUT_RATE, max(turn.end, at_s - 0.01)) - turn.end
        stages = dict(started.payload["stages"])
    ended_at = [at_s for at_s, event in events if event.type == "user.turn.committed"]
    transcript, answer = " ".join(texts("user.transcript.final")), "".join(texts("assistant.text.delta"))
    return Result(turn, wait_s, transcript, answer, ended_at, stages)


async def interrupt(host: Host, turn: Turn) -> float:
    """Seconds from the start of the caller's speech until the line is dead, which a gap between words never is."""
    caller = _Caller()
    async with await host.session(caller) as session:
        session.say(_LONG_ANSWER)
        while first_sound_s(bytes(caller.heard), _OUTPUT_RATE) == math.inf and caller.now_s < _GIVE_UP_S:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        begins_s = caller.now_s + 0.4
        caller.microphone = bytes(2 * round(begins_s * RATE)) + turn.pcm
        onset_s = begins_s + turn.start
        await caller.until(onset_s + 0.8)
    after = np.frombuffer(bytes(caller.heard), np.int16)[round(onset_s * _OUTPUT_RATE) :]
    sounding = np.concatenate([[0], np.flatnonzero(after), [len(after)]])
    silences = np.flatnonzero(np.diff(sounding) > 0.2 * _OUTPUT_RATE)
    return int(sounding[silences[0]]) / _OUTPUT_RATE if len(silences) else math.inf
