"""Recorded orders through the coffee example, on local models: python -m benchmarks.coffee_orders --data DIR

Each recording is one push-to-talk turn. The caller approves whatever is read back, and answers no other question.
A label such as "a bit of soy milk" has an amount that the menu lacks, so slots are scored exactly and also by kind.
"""

import argparse
import asyncio
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from antiphon import Host
from antiphon.app.config import parse_config
from antiphon.audio.files import read_audio
from antiphon.transports.callback import CallbackTransport
from examples import coffee_order

RATE = 16_000
SIZES = {"360M": ("base", "360M"), "1.7B": ("small", "1.7B")}  # Whisper's size, and SmolLM2's
SLOTS = {
    "coffeeDrink": "drink",
    "size": "size",
    "roast": "roast",
    "numberOfShots": "shots",
    "milkAmount": "milk",
    "sugarAmount": "sugar",
}
AMOUNT = re.compile(r"^(some|(a lot|lots|a bit|a little bit) of) ")


async def take_order(host, recording):
    """What was read back and what was committed, each as slots."""
    coffee_order.orders.clear()
    events = []
    async with await host.session(CallbackTransport(input_rate=RATE)) as session:
        session.subscribe(events.append)
        session.set_push_to_talk(True)
        session.press()
        for at in range(0, len(recording), RATE // 5):
            await asyncio.sleep(0.001)
            session.hear(recording[at : at + RATE // 5])
        session.release()
        async for event in session.events():
            if event.type == "approval.armed":
                await asyncio.sleep(0.01)
                session.decide(True)
            elif event.type == "tool.finished" or (event.type == "floor.changed" and session.idle):
                break
    heard = [
        e.payload["heard_text"] for e in events if e.type == "assistant.turn.ended" and e.payload["kind"] == "read_back"
    ]
    read_back = dict(re.findall(r"(\w+): ([a-z ]+)[;.]", heard[-1])) if heard else {}
    return read_back, next(iter(coffee_order.orders.values()), {})


async def score(size, orders, folder):
    whisper, llama = SIZES[size]
    models = {
        "type": "cascade",
        "stt": {"type": "whisper", "model": whisper},
        "llm": {"type": "llama", "model": f"HuggingFaceTB/SmolLM2-{llama}-Instruct"},
        "tts": {"type": "piper"},
    }
    settings = {"voice_model": {"provider": "models"}, "voice_model_providers": {"models": models}}
    counts = Counter(orders=len(orders))
    async with Host(
        coffee_order.agent, parse_config(settings | {"store": {"url": f"sqlite:///{folder}/calls.db"}})
    ) as host:
        for recording, label in orders:
            read_back, committed = await take_order(host, recording)
            wanted = {SLOTS[name]: value for name, value in label.items()}
            kinds = {name: AMOUNT.sub("", value) for name, value in wanted.items()}
            counts.update(
                committed=int(bool(committed)),
                differed_from_read_back=int(bool(committed) and committed != read_back),
                slots=len(wanted),
                slots_exact=len(wanted.items() & committed.items()),
                slots_by_kind=len(kinds.items() & committed.items()),
                slots_invented=len(committed.keys() - wanted.keys()),
                whole_orders_by_kind=int(committed == kinds),
            )
    return {"whisper": whisper} | counts


async def run(options):
    labels = [json.loads(line) for line in (options.data / "labels.jsonl").read_text().splitlines()]
    chosen = [label for label in labels if label["label"] == "request"][: 8 if options.quick else None]
    orders = [(read_audio(options.data / label["file"], RATE), label["slots"]) for label in chosen]
    with tempfile.TemporaryDirectory() as folder:
        return {size: await score(size, orders, folder) for size in options.sizes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of recordings with their labels.jsonl")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--quick", action="store_true", help="the first 8 orders")
    print(json.dumps(asyncio.run(run(parser.parse_args()))))


if __name__ == "__main__":
    main()
