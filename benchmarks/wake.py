"""The wake phrase on real speech: how often it is missed, and how often something else wakes the device.

No recording was made for a wake phrase, so each keyword of the Wake-Up-Word corpus serves as one. A miss is counted
on the keyword cut out of its sentence, with the words that follow it. False wakes are counted on the turns that do not
hold the keyword, on meetings and on noises. Phrases of the usual kind, which nobody says, add to the false wakes only.
"""

import argparse
import asyncio
import json
import random
from pathlib import Path

from antiphon.app.talk.wake_phrase import WakeListener
from antiphon.audio.files import read_audio
from antiphon.models.settings import WhisperSettings
from antiphon.models.speech_detection import SileroDetector
from antiphon.models.whisper import WhisperRecogniser
from benchmarks.echo import labels

RATE = 16_000
BLOCK_BYTES = 2 * RATE // 10
PHRASES = {"operator": "operator", "wildfire": "wildfire", "voyager": "voyager", "thinkengine": "think engine"}
UNSPOKEN = ["hey computer", "hey antiphon"]


async def count_wakes(pcm, phrase, recogniser, detector):
    wakes = []
    listener = WakeListener(phrase, recogniser, detector, RATE, wakes.append)
    pcm = bytes(RATE) + pcm + bytes(2 * RATE)
    for at in range(0, len(pcm), BLOCK_BYTES):
        listener.hear(pcm[at : at + BLOCK_BYTES])
        for _ in range(15):  # the detector takes one window in each pass of the loop
            await asyncio.sleep(0)
        while listener.busy:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    listener.close()
    return len(wakes)


async def measure(data, model, clips, seed):
    recogniser, detector, chance = (
        WhisperRecogniser(WhisperSettings(model=model)),
        SileroDetector(),
        random.Random(seed),
    )
    turns = labels(data / "turns")
    spoken = [
        (turn, phrase)
        for turn in turns
        for keyword, phrase in PHRASES.items()
        if turn.get("corpus_keyword_span") and turn["transcript"].count(keyword) == 1
    ]
    spoken = chance.sample(spoken, min(clips, len(spoken)))
    missed = []
    for turn, phrase in spoken:
        pcm = read_audio(data / "turns" / turn["file"], RATE)[2 * int(turn["corpus_keyword_span"][0] * RATE) :]
        if not await count_wakes(pcm, phrase, recogniser, detector):
            missed.append(phrase)

    others = [(kind, label) for kind in ("turns", "vad", "noise") for label in labels(data / kind)]
    others = chance.sample(others, min(clips, len(others)))
    false_wakes = []
    for kind, label in others:
        said = json.dumps(label).lower()
        phrase = chance.choice([phrase for keyword, phrase in PHRASES.items() if keyword not in said] + UNSPOKEN)
        pcm = read_audio(data / kind / label["file"], RATE)
        false_wakes += [f"{phrase}: {label['file']}"] * await count_wakes(pcm, phrase, recogniser, detector)
    await recogniser.close()
    return {
        "model": model,
        "phrases_spoken": len(spoken),
        "missed": {phrase: missed.count(phrase) for phrase in PHRASES.values()},
        "other_clips": len(others),
        "other_minutes": round(sum(label["duration"] for _, label in others) / 60, 1),
        "false_wakes": false_wakes,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="holds turns/, vad/ and noise/, each with labels.jsonl"
    )
    parser.add_argument("--model", default="base")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    print(json.dumps(asyncio.run(measure(args.data, args.model, 20 if args.quick else 1_000, args.seed))))


if __name__ == "__main__":
    main()
