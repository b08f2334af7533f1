import asyncio
import subprocess
import sys

import numpy as np
import pytest

from antiphon.audio.clips import apology
from antiphon.audio.g711 import ulaw_decode, ulaw_encode
from antiphon.audio.resampling import to_pcm, to_samples
from antiphon.models.speech_detection import SileroDetector

LEAD_MS = 1000


@pytest.fixture(scope="module")
def detector():
    return SileroDetector()


def sentence(rate=8000, peak=10_000):
    """A second of room noise, speech, and another second; and the time at which the speech ends."""
    voice = to_samples(apology(rate)[1])
    loud = np.flatnonzero(np.abs(voice) > np.abs(voice).max() / 50)
    voice = voice[loud[0] : loud[-1]] * peak / np.abs(voice).max()
    line = np.pad(voice, rate * LEAD_MS // 1000)
    line += np.random.default_rng(0).normal(0, min(peak, 10_000) / 2000, len(line))
    return to_pcm(line), LEAD_MS + 1000 * len(voice) / rate


async def hear(detector, pcm, rate=8000, frame_ms=20):
    """Each edge as (speaking, when it was noticed, where it was placed)."""
    edges, now_ms = [], 0
    stream = detector.listen(rate, lambda edge: edges.append((edge.speaking, now_ms, now_ms - edge.ago_ms)))
    size = 2 * rate * frame_ms // 1000
    for at in range(0, len(pcm), size):
        stream.push(pcm[at : at + size])
        now_ms = min(at + size, len(pcm)) * 500 / rate
        for _ in range(frame_ms // 32 + 2):
            await asyncio.sleep(0)
    stream.close()
    return edges


@pytest.mark.parametrize("rate", [8000, 16_000, 24_000, 48_000])
async def test_edges_are_noticed_promptly_and_placed_where_speech_began_and_ended(detector, rate):
    pcm, end_ms = sentence(rate)
    edges = await hear(detector, pcm, rate)
    assert [speaking for speaking, *_ in edges] == [True, False] * (len(edges) // 2)
    assert [placed for *_, placed in edges] == sorted(placed for *_, placed in edges)
    assert LEAD_MS < edges[0][1] < LEAD_MS + 150
    assert edges[0][2] == pytest.approx(LEAD_MS, abs=80)
    assert edges[-1][1] < end_ms + 200
    assert edges[-1][2] == pytest.approx(end_ms, abs=80)


@pytest.mark.parametrize("peak", [150, 300_000], ids=["very quiet", "clipped"])
async def test_a_badly_set_microphone_is_still_heard(detector, peak):
    pcm, end_ms = sentence(peak=peak)
    edges = await hear(detector, ulaw_decode(ulaw_encode(pcm)))
    assert edges[0][2] == pytest.approx(LEAD_MS, abs=300)
    assert edges[-1][2] == pytest.approx(end_ms, abs=300)


async def test_a_quiet_caller_is_heard_after_a_loud_one(detector):
    loud, _ = sentence(peak=32_000)
    quiet, end_ms = sentence(peak=1000)
    edges = await hear(detector, loud + quiet)
    assert edges[-1][2] == pytest.approx(len(loud) / 16 + end_ms, abs=300)


async def test_hiss_hum_and_silence_are_not_speech(detector):
    hiss = np.random.default_rng(1).normal(0, 1500, 40_000)
    hum = 3000 * np.sin(2 * np.pi * 50 * np.arange(40_000) / 8000)
    assert await hear(detector, to_pcm(np.concatenate([np.zeros(8000), hiss, hum]))) == []


async def test_edges_fall_in_the_same_places_however_the_audio_is_cut_up(detector):
    pcm, _ = sentence()
    framed, burst = await hear(detector, pcm), await hear(detector, pcm, frame_ms=1500)
    assert [edge[2] for edge in burst] == pytest.approx([edge[2] for edge in framed], abs=1)


async def test_calls_judged_together_hear_what_they_would_alone(detector):
    lines = [sentence()[0], bytes(40_000), bytes(4000) + sentence(peak=300)[0]]
    alone = [await hear(detector, line) for line in lines]
    assert await asyncio.gather(*(hear(detector, line) for line in lines)) == alone


async def test_a_listener_that_fails_or_hangs_up_does_not_deafen_another(detector):
    pcm, _ = sentence()
    faults, late, heard = [], [], []
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: faults.append(context["exception"]))
    streams = [detector.listen(8000, listener) for listener in (lambda edge: 1 / 0, late.append, heard.append)]
    for stream in streams:
        stream.push(pcm)
    streams[1].close()
    for _ in range(len(pcm) // 512 + 1):
        await asyncio.sleep(0)
    assert len(heard) == len(faults) >= 2
    assert late == []


def test_the_inference_library_keeps_no_device_id_and_no_usage_reports(tmp_path):
    program = "from antiphon.models.speech_detection import SileroDetector; SileroDetector()"
    subprocess.run([sys.executable, "-c", program], env={"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())


async def test_a_longer_dead_line_makes_no_difference_to_what_follows(detector):
    async def states_after(seconds):
        stream = detector.listen(8000, lambda edge: None)
        stream.push(bytes(512 * round(seconds / 0.032)))
        for _ in range(100):
            await asyncio.sleep(0)
        return stream.state

    assert np.array_equal(await states_after(0.1), await states_after(5))
