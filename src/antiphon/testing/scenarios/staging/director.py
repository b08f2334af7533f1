"""Takes a run's steps, each at its time."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence

from antiphon.audio.files import read_audio
from antiphon.audio.resampling import resample
from antiphon.errors import AntiphonError
from antiphon.testing.scenarios.format.schema import Step
from antiphon.testing.scenarios.format.settings import MAX_CALL_S
from antiphon.testing.scenarios.judging.checks import Check
from antiphon.testing.scenarios.judging.conditions import evaluate
from antiphon.testing.scenarios.judging.facts import Fact
from antiphon.testing.scenarios.staging.model import Spoken
from antiphon.testing.scenarios.staging.recordings import Recording
from antiphon.testing.scenarios.staging.stage import Stage
from antiphon.testing.scenarios.staging.wire import VOICE_RMS, at_level
from antiphon.testing.tones import LEVEL, WORD_S

PATIENCE_S = 90  # for anything that a step waits for
REACTION_S = 0.4  # nobody speaks the instant that the agent stops
POLL_S = 0.05
LATE_S = 0.25  # a step that is taken later than this no longer tests what it was meant to
SOFT = LEVEL // 8  # the level of a soft line, which a vendor still hears


class Stuck(AntiphonError):
    """The steps cannot be finished."""


class Director:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._record = stage.record
        self._voiced: dict[int, bytes] = {}
        self._recordings: dict[int, Recording] = {}
        self._last = self._now()
        self._began = self._last.starts

    async def prepare(self) -> None:
        """Read and synthesise the caller's lines before the call, so that doing so delays nothing."""
        stage, rate = self._stage, 48_000 if self._stage.run.line.channel == "device" else self._stage.run.line.rate
        voice = stage.setup.live.voice if stage.setup.live else None
        for step in stage.run.every_step:
            if step.audio:
                pcm = read_audio(step.audio, rate)
            elif step.words and voice:
                pieces = [piece async for piece in voice.speak(step.words, stage.run.language)]
                pcm = resample(b"".join(piece.pcm for piece in pieces), pieces[0].rate, rate) if pieces else b"\0\0"
            else:
                continue
            noisy = stage.run.line.noise_db is not None
            self._voiced[id(step)] = at_level(pcm, SOFT / 2 if step.soft else VOICE_RMS) if noisy or step.soft else pcm
            if step.words and not stage.setup.live:
                self._recordings[id(step)] = Recording(step.words, self._voiced[id(step)], rate)

    async def play(self, steps: Sequence[Step]) -> None:
        record = self._record
        for step in steps:
            due = self._last.ends + step.after if step.at is None else record.zero + evaluate(step.at, record)
            if max(due, record.time()) - self._began > MAX_CALL_S:
                raise Stuck(f"the steps go on for more than {MAX_CALL_S // 3600} hours")
            if step.at is not None and record.time() - due > LATE_S:
                raise Stuck(
                    f"a step is due at {step.at}, but those before it took until {record.time() - record.zero:.2f}"
                )
            await asyncio.sleep(due - record.time())
            self._last = fact = await self._take(step)
            if step.name:
                record.named[step.name] = fact
            if step.zero:
                record.zero = getattr(fact, step.zero)
            if step.ask is not None:
                await self.settle()
                self._last = self._now()

    async def settle(self) -> None:
        """Wait until the agent has finished, or is waiting for an answer or a secret."""
        stage, record = self._stage, self._record
        await asyncio.sleep(self._last.ends - record.time())
        since = record.time()

        def settled() -> bool:
            nonlocal since
            caller = stage.caller
            floor = stage.session.floor
            if not (floor == "idle" or (floor == "tool" and stage.awaits_secret)) or (
                caller.sounds and caller.sounds[-1].end_s > caller.now_s
            ):
                since = record.time()
            return record.time() - since >= REACTION_S

        await self._poll(settled, "the agent to finish")

    async def _take(self, step: Step) -> Fact:
        stage = self._stage
        if step.words is not None or step.noise:
            return self._speak(step)
        if step.until:
            return await self._until(step.until)
        if step.wait == "speech":
            return await self._next_speech()
        began = self._record.time()
        if step.wait == "idle":
            await self.settle()
        elif step.wait == "end":
            await self._poll(lambda: stage.session.ended, "the end of the call")
        elif step.wait is not None:
            await asyncio.sleep(step.wait)
        elif step.keys:
            for place, key in enumerate(step.keys):
                await asyncio.sleep(step.gap if place else 0)
                stage.session.keypad(key)
        elif step.mute is not None and stage.daemon:
            stage.daemon.card.muted = step.mute
        elif step.mute is not None:
            stage.session.mute(step.mute)
        elif step.notify is not None and stage.daemon:
            await stage.daemon.host.notify(step.notify, **step.options)
        elif step.hang_up:
            await stage.caller.close()
            stage.session.hang_up("hang_up")
        elif step.app:
            try:
                answer = getattr(stage.session, step.app)(*step.arguments, **step.options)
            except (AttributeError, TypeError, ValueError) as error:
                raise Stuck(f"session.{step.app} cannot take these arguments: {error}") from error
            if inspect.isawaitable(answer):
                stage.tasks.append(asyncio.create_task(self._note_outcome(step.app, answer)))
        elif step.fault:
            await self._break(step)
        for _ in range(step.repeat or 0):
            await self.play(step.steps)
        return Fact("step", "", began, self._record.time())

    def _speak(self, step: Step) -> Fact:
        stage, text, rate = self._stage, step.words or "", self._stage.caller.info.input_rate
        seconds = step.noise or step.lasts or WORD_S * max(1, len(text.split()))
        pcm = self._voiced.get(id(step)) or stage.script.speech.encode(
            text, seconds, rate, SOFT if step.soft else LEVEL
        )
        ends = self._record.time() + stage.caller.utter(pcm)
        line = self._record.add("line", text, (ends - len(pcm) / 2 / rate, ends))
        stage.script.lines.append(Spoken(step, line, self._recordings.get(id(step))))
        return line

    async def _break(self, step: Step) -> None:
        stage, faults = self._stage, self._stage.faults
        ends = self._record.time() + step.duration
        match step.fault:
            case "drop" | "refuse":
                faults.refusals, faults.back_at = step.times, ends
                if step.fault == "drop":
                    stage.remote.drop()
            case "warn":
                stage.remote.warn(step.duration)
            case "stall":
                faults.stalled_until = ends
            case "recogniser_fails":
                faults.deaf_until = ends
            case "voice_stalls":
                faults.voice_stalls_on = step.on
            case "store_down":
                stage.store.ledger.down = True
                asyncio.get_running_loop().call_at(ends, setattr, stage.store.ledger, "down", False)
            case "offline":
                await stage.caller.close()
                stage.session.detach()
                await asyncio.sleep(step.duration)
                await stage.session.attach(stage.new_caller())
            case "unplug":
                stage.room.unplug(step.on, step.duration)
            case "crash":
                await stage.crash()
            case "restart":
                await stage.start()

    async def _note_outcome(self, method: str, answer: Awaitable[object]) -> None:
        try:
            outcome = str(await answer)
        except Exception as error:
            outcome = f"error: {error}"
        self._record.add("outcome", outcome, of=method)

    async def _until(self, check: Check) -> Fact:
        """The first such fact since the step before began."""
        record = self._record
        try:
            async with asyncio.timeout(PATIENCE_S):
                while not (found := [fact for fact in check.select(record) if fact.starts >= self._last.starts]):
                    record.grown.clear()
                    await record.grown.wait()
        except TimeoutError:
            raise Stuck(f"waited {PATIENCE_S} s for {check.source}") from None
        return Fact("step", "", found[0].starts, found[0].starts)

    async def _next_speech(self) -> Fact:
        """The first sound of a response that had not been heard when the step before ended."""
        caller = self._stage.caller
        old = {sound.response_id for sound in caller.sounds if caller.began + sound.start_s < self._last.ends - 0.001}

        def fresh() -> list[float]:
            return [caller.began + sound.start_s for sound in caller.sounds if sound.response_id not in old]

        await self._poll(lambda: bool(fresh()) and fresh()[0] <= self._record.time(), "the agent to speak", 0.01)
        return Fact("step", "", fresh()[0], fresh()[0])

    async def _poll(self, done: Callable[[], bool], what: str, every_s: float = POLL_S) -> None:
        limit = self._record.time() + PATIENCE_S
        while not done():
            if self._record.time() > limit:
                raise Stuck(f"waited {PATIENCE_S} s for {what}")
            await asyncio.sleep(every_s)

    def _now(self) -> Fact:
        return Fact("step", "", self._record.time(), self._record.time())
