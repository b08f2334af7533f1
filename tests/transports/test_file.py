import asyncio

import numpy as np
import pytest
import soundfile

from antiphon import Agent
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.runtime.options import Services
from antiphon.runtime.session import Session
from antiphon.testing.calls import ScriptedProvider
from antiphon.testing.memory_store import MemoryStore
from antiphon.testing.tones import LoudnessDetector
from antiphon.testing.virtual_time import virtual_time
from antiphon.transports.file import INPUT_RATE, FileTransport


@virtual_time
async def test_the_output_is_what_was_heard_on_the_clock_of_the_input(tmp_path):
    provider = ScriptedProvider({"story": "Once upon a time there was a tale that never ended.", "": ""})
    speech = provider.speech
    pcm = speech.encode("a story", 1, INPUT_RATE) + bytes(2 * 2 * INPUT_RATE) + speech.encode("stop", 0.4, INPUT_RATE)
    services = Services([provider], LoudnessDetector(), SilenceTimer(), MemoryStore())
    events = []
    async with Session(Agent(), services, FileTransport(pcm, tmp_path / "out.wav")) as session:
        session.subscribe(events.append)
        await asyncio.sleep(6)

    started, ended = (
        next(event.payload for event in events if event.type == kind)
        for kind in ("assistant.audio.started", "assistant.turn.ended")
    )
    samples, rate = soundfile.read(tmp_path / "out.wav")
    first_s, last_s = np.flatnonzero(samples)[[0, -1]] / rate
    assert len(samples) / rate == pytest.approx(6, abs=0.02)
    assert first_s == pytest.approx(1 + started["wait_ms"] / 1000, abs=0.015)
    assert last_s == pytest.approx(3, abs=0.02)  # what had been sent ahead is not in it
    assert ended["interrupted"] and ended["sent_ms"] > ended["heard_ms"]
    assert ended["heard_ms"] / 1000 == pytest.approx(last_s - first_s, abs=0.002)
