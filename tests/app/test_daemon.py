import pytest
from sqlalchemy import func, select

from antiphon import Agent, Message, ProviderError, ToolContext, tool
from antiphon.app.talk.wake_phrase import opens_with
from antiphon.audio.resampling import to_samples
from antiphon.store import schema
from antiphon.testing.scripted import Use
from tests.app.rooms import eventually, simulated_daemon


async def stored_sessions(room):
    count = select(func.count()).select_from(schema.sessions)
    return await room.daemon.host.store.database.read(lambda connection: connection.scalar(count))


async def test_standby_ignores_the_room_until_the_phrase_and_keeps_the_words_after_it():
    async with simulated_daemon({"lights": "Done."}, wake_phrase="Hey Computer", follow_up_s=0.5) as room:
        room.say("my bank password is swordfish")
        room.sound.to_hear += bytes(96_000)
        await eventually(lambda: not room.sound.to_hear)
        assert room.provider.connections == await stored_sessions(room) == 0

        room.say("hey computer lights on")
        assert (await room.until("user.transcript.final"))["text"] == "hey computer lights on"
        await room.until("standby.entered", 2)

        assert room.payloads("assistant.turn.ended")[0]["heard_text"] == "Done."
        assert room.payloads("session.ended") == [{"reason": "standby"}]
        assert "swordfish" not in repr(room.provider.model.prompts)


async def test_words_spoken_while_the_provider_connects_are_not_lost():
    async with simulated_daemon({}, standby=True) as room:
        room.provider.connect_s = 1
        room.daemon.wake("key")
        room.say("set a timer for the eggs")
        assert (await room.until("user.transcript.final"))["text"] == "set a timer for the eggs"


async def test_the_farewell_is_heard_out_and_the_next_session_remembers_without_storing_twice():
    replies = {"bye": ["Bye now.", Use("end_conversation")], "Ada": "Hello."}
    async with simulated_daemon(replies) as room:
        room.say("I am Ada")
        await room.until("assistant.turn.ended")
        room.say("bye then")
        await room.until("standby.entered")
        farewell = room.payloads("assistant.turn.ended")[1]
        assert (farewell["heard_text"], farewell["interrupted"], farewell["estimated"]) == ("Bye now.", False, False)

        session = await room.daemon.awake("key")
        session.send_text("who am I")
        await session.wait_idle()

        assert Message("user", "I am Ada") in room.provider.model.prompts[-1].context
        assert [entry.item.text for entry in session.history] == ["who am I", "All right."]


async def test_the_volume_tool_makes_the_speaker_quieter():
    async with simulated_daemon({"quieter": Use("set_volume", {"percent": 50}), "hello": "Hi."}) as room:
        peaks = []
        for line in ("hello", "quieter"):
            room.sound.played.clear()
            room.daemon.session.send_text(line)
            await room.daemon.session.wait_idle()
            peaks.append(to_samples(bytes(room.sound.played))[-9_600:].std())
        assert peaks[1] < peaks[0] / 2


async def test_the_volume_cannot_be_turned_down_to_where_a_read_back_would_go_unheard():
    async with simulated_daemon({"hush": Use("set_volume", {"percent": 0})}) as room:
        room.daemon.session.send_text("hush")
        await room.until("tool.finished")
        assert room.daemon.card.volume == 20


async def test_being_in_the_room_does_not_count_as_verified():
    @tool(confirm=False, verified_only=True)
    async def open_safe(ctx: ToolContext) -> str:
        """Open the safe."""
        return "It is open."

    async with simulated_daemon({"safe": Use("open_safe")}, agent=Agent("", [open_safe])) as room:
        room.say("open the safe")
        assert (await room.until("tool.finished"))["status"] != "done"


async def test_a_provider_that_is_down_is_apologised_for_and_the_next_wake_works():
    async with simulated_daemon({}, standby=True) as room:
        room.provider.failure = ProviderError("The key was refused.", retryable=False, code="auth")
        room.daemon.wake("key")
        assert "The key was refused" in (await room.until("error"))["message"]
        await eventually(lambda: any(room.sound.played))

        room.provider.failure = None
        assert not (await room.daemon.awake("key")).ended


async def test_an_answer_waits_while_there_is_no_speaker_and_is_then_heard_whole():
    async with simulated_daemon({}) as room:
        answer = room.daemon.session.say("One two three four five.")
        await room.until("assistant.audio.started")
        room.sound.plugged_in = False
        await room.until("device.lost")
        assert not room.payloads("assistant.turn.ended")

        room.sound.plugged_in = True
        assert await answer == "heard"
        assert not (await room.until("assistant.turn.ended"))["estimated"]


@pytest.mark.parametrize(
    ("heard", "phrase", "wakes"),
    [
        ("Hey, Anti-phon! What time is it?", "hey antiphon", True),
        ("Um, computer, lights.", "computer", True),
        ("Привет, Алиса.", "привет алиса", True),
        ("小爱同学几点了", "小爱同学", True),
        ("I bought a computer.", "computer", False),
        ("Hey, come here.", "hey computer", False),
        ("", "computer", False),
    ],
)
def test_the_phrase_must_open_what_is_said(heard, phrase, wakes):
    assert opens_with(heard, phrase) == wakes
