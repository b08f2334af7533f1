"""One random call for each seed, against a provider whose events come late, twice, out of order or never."""

import asyncio
import json
import random
from collections import Counter
from dataclasses import dataclass, field

from antiphon import Agent, ToolContext, tool
from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.ports import provider as port
from antiphon.ports.models import SpeechEdge
from antiphon.runtime.actions import recover
from antiphon.runtime.options import Services
from antiphon.runtime.session import Session
from antiphon.testing import MemoryStore, SimulatedCaller

RATE, WORD_MS = 8_000, 100
LINES = ["pay now", "pay now", "yes", "yes", "yes", "no", "stop", "mm-hm", "", "yes but change it", "tell me more"]


def later(seconds, work, *args):
    asyncio.get_running_loop().call_later(seconds, work, *args)


class UnrulyProvider:
    name = "unruly"

    def __init__(self, rng):
        self.rng = rng
        control = rng.choice(["core", "advised", "provider"])
        features = port.Features(
            stateless=control == "core",
            delete_item=rng.random() < 0.5,
            speech_boundaries=control != "core" and rng.random() < 0.8,
        )
        self.info = port.SessionInfo(self.name, "model", RATE, control, features)
        self.texts, self.results, self.said, self.serial = {}, Counter(), [], 0

    async def open(self, settings, emit):
        self.emit = emit
        return self

    async def close(self):
        pass

    def ignore(self, *args):
        pass

    send_audio = cancel_response = settle_response = add_message = replay = commit_turn = discard_turn = ignore

    def begin_turn(self, turn_id):
        self.said = []

    def preview_turn(self, turn_id, revision):
        self.send(self.rng.random() * 0.4, port.UserTranscript(turn_id, " ".join(self.said), False, revision))

    def send_tool_result(self, call, output):
        self.results[call.call_id] += 1

    def send(self, delay_s, event):
        """Usually on time, and otherwise late, twice or never."""
        fate = self.rng.random()
        if fate > 0.03:
            later(delay_s + (self.rng.random() * 2 if fate < 0.1 else 0), self.emit, event)
        if fate > 0.94:
            later(delay_s + self.rng.random(), self.emit, event)

    def user_speaks(self, text, seconds):
        later(seconds * 0.9, lambda: self.said.append(text))
        if self.info.turn_control == "core" or not text:
            return
        self.serial += 1
        item = f"item{self.serial}"
        if self.info.features.speech_boundaries:
            self.send(0.1, port.SpeechStarted(item))
            self.send(seconds + 0.2, port.SpeechStopped(item))
        self.send(seconds + 0.2 + self.rng.random() * 0.6, port.UserTranscript(item, text, True))
        if self.info.turn_control == "provider":
            self.offer(seconds + 0.4)

    def offer(self, delay_s):
        self.serial += 1
        later(delay_s, self.create_response, port.ResponseRequest(f"offer{self.serial}"))

    def create_response(self, request):
        rng, name = self.rng, request.response_id
        words = request.say.split() if request.say else [f"{name}w{n}" for n in range(rng.randrange(8))]
        self.texts[name] = words
        at_s, chars = rng.random() * 0.4, 0
        later(at_s, self.emit, port.ResponseStarted(name))
        self.send(at_s + 0.001, port.ResponseStarted(name))
        for count, word in enumerate(words, 1):
            at_s, chars = at_s + 0.002 + rng.random() * 0.1, chars + len(word) + (count > 1)
            later(at_s, self.speak, name, " " * (count > 1) + word, chars, count)
        if request.say is None and rng.random() < 0.5:
            self.serial += 1
            arguments = json.dumps({"euros": rng.choice([40, 45])})
            self.send(at_s + 0.002, port.ToolCall(name, f"call{self.serial}", "pay", arguments))
        status = rng.choices(["completed", "cancelled", "failed"], [18, 1, 1])[0]
        error = ProviderError("It broke.", retryable=True) if status == "failed" else None
        self.send(at_s + 0.01, port.ResponseEnded(name, status, error))

    def speak(self, name, text, chars, count):
        self.emit(port.TextDelta(name, text))
        self.emit(port.TextAligned(name, chars, count * WORD_MS))
        self.emit(port.AudioDelta(name, bytes(2 * RATE * WORD_MS // 1000), RATE))


class QuietCaller(SimulatedCaller):
    """Also the speech detector. It sends edges and no frames, which makes a call cheap."""

    def _schedule_frame(self):
        self._frame_timer = self._loop.call_later(10_000, lambda: None)

    def listen(self, rate, on_edge):
        self.on_edge = on_edge
        return Edges()


class Edges:
    def push(self, pcm):
        pass

    def close(self):
        pass


@dataclass
class Record:
    provider: UnrulyProvider
    caller: QuietCaller
    store: MemoryStore
    session: Session = None
    commits: list = field(default_factory=list)  # (when, operation id, euros)
    lines: list = field(default_factory=list)  # (began, ended, text)
    events: list = field(default_factory=list)  # (when, event)


def bank(rng, record):
    async def find(ctx: ToolContext):
        return next(("Paid." for _, key, _ in record.commits if key == ctx.operation_id), None)

    @tool(confirm="Pay {euros} euros?", reconcile=find, timeout=2)
    async def pay(ctx: ToolContext, euros: int) -> str:
        """Pay."""
        record.commits.append((record.caller.now_s, ctx.operation_id, euros))
        await asyncio.sleep(rng.choice([0, 0.5, 1.5, 100]))
        if rng.random() < 0.1:
            raise ConnectionError("The reply was lost.")
        return "Paid."

    return Agent("Take payments.", tools=[pay], interruptible=rng.random() < 0.9)


async def play(seed):
    rng = random.Random(seed)
    caller = QuietCaller(None, rate=RATE, lag_s=rng.choice([0, 0, 0.05, 0.6]))
    record = Record(UnrulyProvider(rng), caller, MemoryStore())
    agent, ledger = bank(rng, record), record.store.ledger
    session = record.session = Session(agent, Services([record.provider], caller, SilenceTimer(), record.store), caller)
    armed = asyncio.Event()
    session.subscribe(lambda event: record.events.append((getattr(caller, "_loop", 0) and caller.now_s, event)))
    session.subscribe(lambda event: armed.set() if event.type == "approval.armed" else None)
    async with session:
        for _ in range(rng.randrange(2, 8)):
            ledger.delay_s, ledger.down = rng.choice([0, 0, 0.3]), rng.random() < 0.05
            armed.clear()
            text, seconds = rng.choice(LINES), rng.choice([0.2, 0.4, 1.4])
            try:
                await asyncio.wait_for(armed.wait(), rng.random() * rng.choice([0.6, 4, 4]))
                await asyncio.sleep(rng.random() * 0.3)
                text = rng.choice([text, "yes"])
            except TimeoutError:
                pass
            record.lines.append((caller.now_s, caller.now_s + seconds, text))
            record.provider.user_speaks(text, seconds)
            caller.on_edge(SpeechEdge(True, 0))
            await asyncio.sleep(seconds + 0.1)
            caller.on_edge(SpeechEdge(False, 100))
        await asyncio.sleep(rng.random() * 3)
    ledger.down = False
    await asyncio.sleep(4)
    await recover(agent, ledger)
    return record


def check(record):
    assert not [event for _, event in record.events if event.payload.get("code") == "internal"]
    assert set(record.provider.results.values()) <= {1}, "a call was answered twice"
    check_speech(record)
    check_payments(record)


def check_speech(record):
    started = {e.correlation_id: at for at, e in record.events if e.type == "assistant.turn.started"}
    ended = {e.correlation_id: at for at, e in record.events if e.type == "assistant.turn.ended"}
    heard_ms = Counter()
    for sound in record.caller.sounds:
        name = sound.response_id
        assert started[name] - 0.002 <= sound.start_s and sound.end_s <= ended[name] + 0.002, "stale audio played"
        heard_ms[name] = max(heard_ms[name], sound.end_ms)
    for entry in record.session.history:
        if isinstance(entry.item, Message) and entry.item.role == "assistant" and entry.id in record.provider.texts:
            words = entry.item.text.split()
            heard = record.provider.texts[entry.id][: (heard_ms[entry.id] + 1) // WORD_MS]
            assert words == heard[: len(words)], "history holds an unheard word"


def check_payments(record):
    keys = [key for _, key, _ in record.commits]
    assert len(keys) == len(set(keys)), "an operation ran twice"
    done = [operation.id for operation in record.store.ledger.operations.values() if operation.state == "done"]
    assert sorted(done) == sorted(keys), "the ledger and the backend disagree"
    texts, used = record.provider.texts, set()
    sent_s = {e.correlation_id: at for at, e in record.events if e.type == "tool.started"}
    for _, key, euros in record.commits:
        paid_s = sent_s[record.store.ledger.operations[key].call_id]
        # From the caller's side alone: these values were heard to the end, and then a plain yes began.
        read_backs = [
            sound.end_s
            for sound in record.caller.sounds
            if texts.get(sound.response_id, [])[-3:] == ["Pay", str(euros), "euros?"]
            and sound.end_ms == len(texts[sound.response_id]) * WORD_MS
        ]
        heard_s = max((at for at in read_backs if at < paid_s), default=None)
        assert heard_s is not None, "paid without a read-back"
        since = [line for line in record.lines if heard_s <= line[0] and line[1] < paid_s and line not in used]
        approval = next((line for line in since if line[2] == "yes"), None)
        assert approval, "paid without a yes"
        assert not {"no", "stop", "yes but change it"} & {line[2] for line in since}, "paid against a refusal"
        used.add(approval)
