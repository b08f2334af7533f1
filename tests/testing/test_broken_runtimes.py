"""Each acceptance scenario notices a runtime that is really broken, by the expectation that is meant to."""

import asyncio
import pkgutil
from dataclasses import replace
from pathlib import Path

import pytest

from antiphon.runtime.options import Flags
from antiphon.testing.scenarios import Setup, load_scenario, run_scenario

EVALS = Path(__file__).parents[2] / "evals"
SPEAKING, LISTENING = "runtime.agent_side", "runtime.user_side.listening"
MANAGED = "providers.managed.session.ManagedSession"


def gives(value=None):
    return lambda real: lambda *_, **__: value


def late(seconds):
    return lambda real: lambda *arguments: asyncio.get_running_loop().call_later(seconds, real, *arguments)


def changed(value):
    return lambda real: value


def with_new_call_ids(real):
    return lambda self, call, **options: real(self, replace(call, call_id=f"c{len(self._seen)}"), **options)


def approving_at_once(real):
    def words_judged(user, words):
        if words.approval == "yes" and (operation := user._gate.operation):
            user._operations.approve(operation, words.turn_id)
        real(user, words)

    return words_judged


def taking_partials_as_final(real):
    return lambda self, turn, transcript: real(self, turn, replace(transcript, final=True))


def not_waiting(real):
    def advance(session):
        real(session)
        running, session._running = session._running, None
        real(session)
        session._running = running

    return advance


def leaking_a_task(real, kept=[]):  # noqa: B006
    return lambda *arguments: (kept.append(asyncio.ensure_future(asyncio.sleep(10**6))), real(*arguments))[1]


def always_heard(real):
    return lambda *arguments, heard: real(*arguments, heard=True)


def unredacted(real):
    return lambda turns, **_: [text for _, text in turns]


BREAKS = [
    ("T2", "core.user_side.UserSide.speech_found", gives(), "entry: ^yes$"),
    ("T3", "core.user_side.UserSide.withdraw_reply", gives(), "'of': 'morning'"),
    ("T3", "core.conversation.Conversation._current_floor", gives("agent"), "mismatch"),
    ("B1", f"{SPEAKING}.playout.Playout.pause", gives(), "ends: 2.0 to 2.25"),
    ("B1", f"{MANAGED}.cancel_response", gives(), "cancel: any"),
    ("B2", f"{LISTENING}.judge_overlap", gives("backchannel"), "after: 4.75"),
    ("B3", f"{LISTENING}.judge_overlap", gives("speech"), "words: 26"),
    ("H1", "core.alignment.Alignment.text_at", lambda real: lambda self, ms: self.text, "words: 8 within 1"),
    ("H1 openai", f"{MANAGED}.settle_response", gives(), "truncation"),
    ("H2", f"{SPEAKING}.utterance.Utterance.heard_text", lambda real: lambda s, whole: s.alignment.text, "history"),
    ("H2 openai", f"{MANAGED}.settle_response", gives(), "request: just ask"),
    ("H3 openai", "core.history.History.put", lambda real: lambda self, e: self._entries.append(e), "request"),
    ("A1", "core.repeats.Repeats.twin", gives(), "already done"),
    ("A2", "core.user_side.UserSide.withdraw_reply", gives(), "closed"),
    ("A2 gemini", "core.operations.Operations.drop", gives(), "closed"),
    ("A3", f"{LISTENING}.judge_reply", gives("yes"), "(b) okay"),
    ("A3", "core.user_side.UserSide.words_judged", approving_at_once, "(a) yes before"),
    ("A3", f"{LISTENING}.Listening._transcribed", taking_partials_as_final, "(d) a partial"),
    ("A4", "core.repeats.Repeats.just_ran", gives(False), "commit: charge"),
    ("A5", "runtime.actions.settlement.Settlement._may_retry", gives(True), "commit: charge"),
    ("A6", "runtime.tool_calls.ToolCalls._unsettled", gives([]), "no result yet"),
    ("A7", "runtime.tool_calls.ToolCalls.requested", with_new_call_ids, "tool: weather"),
    ("A7 openai", f"{MANAGED}.send_tool_result", gives(), "result: any"),
    ("R1", "providers.cascade.chain.Chain._bench", gives(), "provider.degraded"),
    ("R2", "providers.managed.rotation.Rotation.expect", gives(), "connection: dropped"),
    ("R3", "providers.managed.tape.Tape.record", gives(), "Bring your letter"),
    ("R3 openai", "runtime.line.Line.context", gives([]), "request: bring"),
    ("R4 openai", "providers.vendors.items.responses.ItemSession._advance", not_waiting, "violation"),
    ("R4", "core.responses.SettleRequest", lambda real: lambda request, _: real(request, "failed"), "outcome"),
    ("P1", "core.conversation.Conversation._may_start", gives(True), "wait, cascade"),
    ("P1", "runtime.session.Session.finish", late(1.5), "closed"),
    ("P1", "core.user_side.UserSide._take_floor", gives(), "I am still here"),
    ("P2", "store.redacting.redact_turns", unredacted, "stored: 4111111"),
    ("P2", "app.insight.otel.redact_turns", unredacted, "trace: 4111111"),
    ("P2", "runtime.actions.secrecy.Scrubber.scrub", lambda real: lambda self, text: text, "request: any"),
    ("P3", "runtime.session.Session.hang_up", late(2), "tool: find_parking"),
    ("P4", "core.policy.Policy.protects", gives(False), "words: 20"),
    ("D1", "store.notifications.NotificationQueue.release", always_heard, "notification.offered"),
    ("D2", "runtime.session.Session.attach", lambda real: lambda *_: asyncio.sleep(0), "Please bring"),
    ("D2", "transports.device.sound_card._STALL_S", changed(3), "device.lost"),
    ("O2", f"{SPEAKING}.utterance.Utterance.stages", gives({"model": 1}), "unexplained"),
    ("O2", f"{SPEAKING}.playout.Playout.played", gives(), "error: at most 0.05"),
    ("O3", "core.replay.Conversation", lambda real: lambda policy: real(replace(policy, speculation=False)), "replay"),
    ("P3", "runtime.session.Session.hang_up", leaking_a_task, "leftover"),
]


def run(name, provider="cascade", **setup):
    return run_scenario(load_scenario(EVALS / f"{name}.yaml"), Setup(**setup), [provider])


@pytest.mark.parametrize(("name", "target", "spoil", "symptom"), BREAKS, ids=[f"{row[0]}-{row[3]}" for row in BREAKS])
def test_a_scenario_fails_when_its_mechanism_is_broken(monkeypatch, name, target, spoil, symptom):
    monkeypatch.setattr(f"antiphon.{target}", spoil(pkgutil.resolve_name(f"antiphon.{target}")))
    assert symptom in run(*name.split()).explain()


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("T1", "semantic_end_of_turn"),
        ("B2", "backchannels"),
        ("B4", "echo_cancellation"),
        ("A6", "holding_phrases"),
        ("F12", "summaries"),
    ],
)
def test_a_scenario_fails_without_its_mechanism(name, flag):
    assert run(name, flags=Flags(**{flag: False})).status == "failed"
