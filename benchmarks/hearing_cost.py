"""The processor time that speech detection takes for each frame, and the end-of-turn model for each decision."""

import argparse
import asyncio
import json
import time
from dataclasses import replace

from antiphon.audio.clips import apology
from antiphon.models.end_of_turn import HybridTurnDetector
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import TurnCues


async def frame_us(rate: int, calls: int, frames: int) -> float:
    """All the calls deliver a frame in the same pass of the loop, and speak half of the time."""
    speech, size = apology(rate)[1], rate // 25
    line = speech + bytes(len(speech))
    detector = SileroDetector()
    streams = [detector.listen(rate, lambda edge: None) for _ in range(calls)]
    began = time.thread_time()
    for frame in range(frames):
        at = frame * size % (len(line) - size)
        for stream in streams:
            stream.push(line[at : at + size])
        await asyncio.sleep(0)
    return round((time.thread_time() - began) * 1e6 / (frames * calls), 1)


def decision_us(rate: int, repeats: int) -> int:
    detector = HybridTurnDetector()
    text = "i would like to move my appointment to some time next week"
    cues = TurnCues(apology(rate)[1], rate, text, "Hello. How can I help you today?", "en", 3000, (300, 400, 500))
    began = time.thread_time()
    for skipped in range(repeats):  # new audio each time, or its features would be remembered
        detector.wait_ms(replace(cues, pcm=cues.pcm[2 * skipped :]))
    return round((time.thread_time() - began) * 1e6 / repeats)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hearing_cost", description=__doc__)
    parser.add_argument("--quick", action="store_true")
    repeats = 100 if parser.parse_args().quick else 1000
    report = {
        f"{rate}_hz": {
            "frame_us_by_calls": {calls: asyncio.run(frame_us(rate, calls, repeats)) for calls in (1, 4, 16, 160)},
            "decision_us": decision_us(rate, repeats),
        }
        for rate in (8000, 24_000)
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
