"""The daemon on a real sound server."""

import asyncio

import pytest

from antiphon import AntiphonError
from antiphon.app.cli import main
from antiphon.app.config import parse_config
from antiphon.app.talk.hands_free import sound_card
from antiphon.audio.clips import apology
from antiphon.audio.resampling import resample
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import Recognition, Speech
from tests.app.rooms import TONES, CountingProvider, eventually, running_daemon
from tests.audio.signals import pitch_hz
from tests.transports.pulse import INSTALLED, pulse_server

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs pulseaudio and pulseaudio-utils")

VOICE = apology(16_000)[1]


@pytest.fixture
def pulse():
    with pulse_server() as server:
        yield server


def real_voice_provider():
    """It speaks with a real voice, and hears words in any sound that reaches it."""
    provider = CountingProvider({})

    async def speak(text, language):
        yield Speech(VOICE * 2, 16_000)

    async def transcribe(utterance):
        return Recognition("no the other one")

    provider.speaker.speak, provider.recogniser.transcribe = speak, transcribe
    return provider


def open_speakers(pulse, **flags):
    pulse.add_sink("room")
    pulse.add_sink("speakers")
    pulse.add_echo("speakers", "room", delay_ms=120, gain_db=-10)
    tables = {"audio": {"input_device": "room", "output_device": "speakers"}, "flags": flags}
    return running_daemon(real_voice_provider(), tables, detector=SileroDetector())


async def test_b4_the_agent_ignores_its_own_echo_but_not_a_person(pulse):
    async with open_speakers(pulse) as room:
        assert await room.daemon.session.say("First.") == "heard"
        await asyncio.sleep(1)
        assert not room.payloads("user.turn.committed")

        second = room.daemon.session.say("Second.")
        await asyncio.sleep(1.5)
        pulse.play("room", resample(VOICE, 16_000, 20_000), 16_000)  # a deeper voice
        assert await second == "interrupted"


async def test_b4_fails_without_the_canceller_so_the_echo_is_real(pulse):
    async with open_speakers(pulse, echo_cancellation=False) as room:
        assert await room.daemon.session.say("First.") == "interrupted"


async def test_d2_a_headset_vanishes_and_returns(pulse):
    pulse.add_sink("headset", 48_000)
    pulse.add_sink("builtin", 16_000)
    pulse.add_sink("speakers", 44_100)
    audio = TONES["audio"] | {"input_device": ["headset", "builtin"], "output_device": "speakers"}
    async with running_daemon(CountingProvider({"": "Yes."}), TONES | {"audio": audio}) as room:
        session, card, speech = room.daemon.session, room.daemon.card, room.provider.speech

        # Each line is a tone, and is transcribed only if its pitch arrives unchanged.
        async def say(device, text):
            pulse.play(device, speech.encode(text, 0.1, 16_000) * 5, 16_000)
            await eventually(lambda: any(text in final["text"] for final in room.payloads("user.transcript.final")))

        await say("headset", "one")
        card.muted = True
        pulse.control("suspend-sink", "headset", "1")  # still listed, but its frames stop
        await room.until("device.lost")
        await eventually(lambda: any("builtin" in change["message"] for change in room.payloads("device.changed")))
        pulse.play("builtin", speech.encode("secret", 0.1, 16_000) * 3, 16_000)
        await eventually(lambda: pulse.players[-1].poll() is not None)
        await asyncio.sleep(0.5)
        card.muted = False
        await say("builtin", "two")

        pulse.control("suspend-sink", "headset", "0")
        await eventually(lambda: card.devices and "headset" in card.devices[0].name)
        await say("headset", "three")

        assert room.daemon.session is session
        said = " ".join(entry.item.text for entry in session.history if entry.item.role == "user")
        assert list(dict.fromkeys(said.split())) == ["one", "two", "three"]


async def test_speech_keeps_its_pitch_on_a_device_at_an_odd_rate(pulse):
    pulse.add_sink("odd", 11_025)
    audio = TONES["audio"] | {"input_device": "odd", "output_device": "odd"}
    async with running_daemon(CountingProvider({}), TONES | {"audio": audio}) as room:
        heard = bytearray()
        room.daemon.card.on_audio = heard.extend
        await room.daemon.session.say("A steady tone.")
        assert pitch_hz(bytes(heard), 16_000) == pytest.approx(200, abs=4)


async def test_a_device_that_is_slow_to_wake_is_waited_for(pulse):
    pulse.add_sink("headset")
    pulse.control("suspend-sink", "headset", "1")
    finding = asyncio.create_task(sound_card(parse_config({"audio": {"input_device": "headset"}})).find())
    await asyncio.sleep(1.2)
    pulse.control("suspend-sink", "headset", "0")
    assert "headset" in (await finding)[0].name


async def test_a_misspelt_or_missing_device_is_named(pulse):
    with pytest.raises(AntiphonError, match="No microphone was found"):
        await sound_card(parse_config({})).find()
    pulse.add_sink("desk")
    with pytest.raises(AntiphonError, match=r"No speaker is called dusk\. Choose from: desk"):
        await sound_card(parse_config({"audio": {"input_device": "DESK", "output_device": "dusk"}})).find()


def test_devices_lists_what_there_is(pulse, capsys):
    pulse.add_sink("desk", 44_100)
    assert main(["devices"]) == 0
    assert "  desk (44100 Hz)" in capsys.readouterr().out
