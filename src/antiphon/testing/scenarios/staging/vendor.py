"""A real vendor adapter, against a stand-in that follows a scenario."""

import asyncio
from collections import Counter
from functools import partial

from antiphon.ports.provider import ConnectionExpiring, Emit, Provider, ProviderEvent, ProviderSession, SessionSettings
from antiphon.providers.network.client import Refused, Target
from antiphon.testing import vendors
from antiphon.testing.scenarios.format.settings import MAX_CALL_S
from antiphon.testing.scenarios.judging.facts import Fact
from antiphon.testing.scenarios.staging.faults import Faults
from antiphon.testing.scenarios.staging.model import Script
from antiphon.testing.tones import WORD_S
from antiphon.testing.vendors.peer import Peer

SPEECH_LEVEL = 300  # a vendor's detector catches the soft speech that the local one misses


class _Shortened:
    """Scales down the time limit that an adapter knows of, so that a scenario need not last an hour to reach it."""

    def __init__(self, adapter: Provider, limit_s: float) -> None:
        self.name, self.warm, self.close = adapter.name, adapter.warm, adapter.close
        self._adapter = adapter
        self._limit_s = limit_s

    async def open(self, settings: SessionSettings, emit: Emit) -> ProviderSession:
        def shorten(event: ProviderEvent) -> None:
            emit(ConnectionExpiring(min(event.in_s, self._limit_s)) if isinstance(event, ConnectionExpiring) else event)

        return await self._adapter.open(settings, shorten)


class Vendor(vendors.StandIn):
    def __init__(self, kind: str, script: Script, faults: Faults) -> None:
        options = script.options
        wire = vendors.Script(
            hear=self._hear,
            answer=self._answer,
            read=lambda text: vendors.Reply(text, delay_s=options.model + options.voice),
            voice=script.speech.encode,
            cancel_delay_s=options.cancel_delay,
            limit_s=options.limit,
            silence_ms=round(options.silence * 1000),
            speech_level=SPEECH_LEVEL,
        )
        super().__init__(kind, wire)
        self._scenario = script
        self._record_of_run = script.record
        self._faults = faults

    def adapter(self) -> Provider:
        limit_s = self._scenario.options.limit
        return self.provider() if limit_s is None else _Shortened(self.provider(), limit_s)

    async def accept(self, target: Target) -> Peer:
        if self._scenario.options.refuses:
            raise Refused(401, "Incorrect API key.")
        if not await self._faults.admit():
            raise Refused(503, "Unavailable.")
        peer = await super().accept(target)
        fact = self._record_of_run.add("connection", "open")
        peer.later(MAX_CALL_S, peer.expire).add_done_callback(partial(self._closed, peer, fact))
        return peer

    def warn(self, in_s: float) -> None:
        self.go_away(in_s)
        self.peer.mute = True

    def conclude(self) -> None:
        record = self._record_of_run
        for moment in self.cancels:
            record.add("cancel", "response", (moment, moment))
        for audio_ms in self.truncations:
            record.add("truncation", seconds=audio_ms / 1000)
        times = Counter(call_id for call_id, _ in self.results)
        for call_id, output in self.results:
            record.add("result", output, times=times[call_id])
        for violation in self.violations:
            record.add("violation", violation)
        # Left to the garbage collector, a stand-in's copies of the audio would pass for the runtime's own growth.
        self.utterances.clear()
        for peer in self.connections:
            peer.forget()

    def _closed(self, peer: Peer, fact: Fact, _: object) -> None:
        by_client = peer.closure is not None and peer.closure.code == 1000
        fact.text, fact.ends = "closed" if by_client else "dropped", self._record_of_run.time()
        fact.fields = {"voice": str(peer.voice), "unanswered": len(peer.unanswered)}

    def _hear(self, utterance: vendors.Utterance) -> vendors.Said:
        hearing = self._scenario.hear(utterance.pcm, utterance.rate)
        text = "" if self._faults.deaf else hearing.text
        due = asyncio.get_running_loop().time() + hearing.delay_s
        self._record_of_run.add("transcript", text, (due, due))
        return vendors.Said(text, hearing.delay_s, partial=hearing.partial)

    def _answer(self, prompt: vendors.Prompt) -> vendors.Reply:
        script = self._scenario
        rule = script.answer(
            prompt.instructions,
            prompt.context,
            tools=" ".join(prompt.tools),
            pending=" ".join(prompt.pending),
            connection=len(self.connections),
        )
        delay_s = max(script.first_audio_s(rule), self._faults.stall_s)
        elapsed_s, calls = delay_s + WORD_S * len(rule.say.split()) / rule.speed, []
        for call in rule.call:
            after_s = max(0.0, script.until(call.at, elapsed_s + call.after) - elapsed_s)
            calls.append(vendors.Call(call.tool, call.arguments, call.id, after_s))
            elapsed_s += after_s
        return vendors.Reply(rule.say, calls, None, delay_s, rule.speed, "server_error" if rule.fails else "")
