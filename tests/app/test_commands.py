"""The command line, as a user runs it."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

import antiphon
from antiphon.app.agent_file import load_agent
from antiphon.app.cli import main
from antiphon.audio.clips import apology
from antiphon.audio.resampling import to_samples
from tests.transports.pulse import INSTALLED, pulse_server

AGENT = '''
import tests.app.scripted_type
from antiphon import Agent, run, tool

print("loading")

@tool(read_only=True)
def look() -> str:
    """Look."""
    print("looking")
    return "All is well."

run(Agent("Be brief.", [look], greeting={greeting!r}))
'''
ASKS_FOR_A_SECRET = '''
import tests.app.scripted_type
from antiphon import Agent, ToolContext, run, tool

@tool(read_only=True)
async def look(ctx: ToolContext) -> str:
    """Look."""
    return "It matches." if await ctx.session.secure_entry("word", "The word?") == "squirrél" else "It differs."

run(Agent("Be brief.", [look]))
'''
TAKE_TERMINAL = "import fcntl, termios, runpy; fcntl.ioctl(0, termios.TIOCSCTTY); runpy.run_path('agent.py')"


def on(terminal):
    return {"stdin": terminal, "stdout": terminal, "start_new_session": True}


def python(*words, **options):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, *words], env=environment, text=True, **options)


def read_until(process, kind):
    return next(event for event in map(json.loads, process.stdout) if event["type"] == kind)


@pytest.fixture
def question():
    soundfile.write("in.flac", to_samples(apology(22_050)[1])[:30_000] / 32_768, 22_050)
    return "in.flac"


def test_a_recording_gets_a_spoken_answer_and_only_events_are_printed(question):
    Path("agent.py").write_text(AGENT.format(greeting=None))
    with python("-m", "antiphon", "talk", "agent.py", "--input", question, "--output", "out.wav", "--json") as process:
        out, err = process.communicate()

    assert (process.returncode, err.split()) == (0, ["loading", "looking"])
    payloads = {event["type"]: event["payload"] for event in map(json.loads, out.splitlines())}
    assert payloads["user.transcript.final"]["text"] == "Have a look."
    assert payloads["assistant.turn.ended"]["heard_text"] == "All is well."
    assert payloads["session.ended"]["reason"] == "input_ended"
    info = soundfile.info("out.wav")
    assert (info.channels, info.subtype) == (1, "PCM_16")
    assert np.flatnonzero(soundfile.read("out.wav")[0])[0] / info.samplerate > 1.3  # after the question


def test_ctrl_c_keeps_the_transcript_and_what_was_heard(question):
    Path("agent.py").write_text(AGENT.format(greeting="Once upon a time. " * 20))
    soundfile.write("quiet.wav", np.zeros(800), 8_000)
    with python("agent.py", "--input", "quiet.wav", "--output", "out.wav", "--json") as process:
        assert process.stdout.readline() == "loading\n"  # printed before `run` has the command line
        read_until(process, "assistant.caption")
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()

    assert (process.returncode, err) == (130, "")
    with closing(sqlite3.connect("data/antiphon.db")) as database:
        [(text, interrupted)] = database.execute("select text, interrupted from entries")
    assert text.startswith("Once") and interrupted
    assert soundfile.read("out.wav")[0].any()


@pytest.mark.skipif(not INSTALLED, reason="needs pulseaudio and pulseaudio-utils")
def test_the_daemon_wakes_on_a_signal_and_a_key_and_leaves_the_terminal_as_it_was():
    import pty
    import termios

    Path("agent.py").write_text(AGENT.format(greeting="Yes?"))
    Path("antiphon.toml").write_text("[device]\nstandby = true\nfollow_up_s = 0.2")
    keyboard, terminal = pty.openpty()
    before, screen = termios.tcgetattr(terminal), bytearray()

    def wait_for(text, count):
        while screen.count(text) < count:
            screen.extend(os.read(keyboard, 4_096))

    with pulse_server() as pulse, pytest.MonkeyPatch.context() as patch:
        pulse.add_sink("desk")
        patch.setenv("TERM", "xterm")
        with python("-c", TAKE_TERMINAL, "--port", "0", **on(terminal)) as process:
            try:
                wait_for(b"[standby]", 1)
                process.send_signal(signal.SIGUSR1)
                wait_for(b"[standby]", 2)
                os.write(keyboard, b"m ")
                wait_for(b"Agent: Yes?", 2)
                wait_for(b"mic [ muted  ]", 1)
                os.write(keyboard, b"q")
                assert (process.wait(), process.stderr.read()) == (0, "")
            finally:
                process.kill()
    assert termios.tcgetattr(keyboard) == before
    os.close(keyboard)
    os.close(terminal)


def test_a_secret_typed_at_the_terminal_reaches_the_tool_and_is_never_shown(question):
    import pty

    Path("agent.py").write_text(ASKS_FOR_A_SECRET)
    keyboard, terminal = pty.openpty()
    screen = bytearray()
    with python("-c", TAKE_TERMINAL, "--input", question, stderr=terminal, **on(terminal)) as process:
        while b"press Enter" not in screen:
            screen += os.read(keyboard, 4_096)
        os.write(keyboard, "squ\x1b[Dirrél\n".encode())
        while b"It matches." not in screen and b"It differs." not in screen:
            screen += os.read(keyboard, 4_096)
        assert process.wait() == 0
    assert b"It matches." in screen and b"irr" not in screen
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("talk --input in.flac --output ./in.flac", "is the input too"),
        ("talk --input in.flac --output nowhere/out.wav", "no folder nowhere"),
        ("talk --input in.flac --output out.mp3", "Name it out.wav"),
        ("talk --input missing.wav --output kept.wav", "Cannot read missing.wav"),
        ("talk --input kept.wav", "not a readable recording"),
        ("talk --output kept.wav", "Add --input"),
        ("talk --say= --output kept.wav", "--say is empty"),
        ("talk nobody.py", "no agent file nobody.py"),
        ("talk --config kept.wav", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_no_file(question, capsys, line, told):
    Path("kept.wav").write_text("precious")
    recording = Path(question).read_bytes()

    assert main(line.split()) == 1

    out, err = capsys.readouterr()
    assert told in err and err.count("\n") == 1 and not out
    assert Path("kept.wav").read_text() == "precious" and Path(question).read_bytes() == recording


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("x = 1", "defines no agent"),
        ("from antiphon import Agent\na, b = Agent(), Agent()", r"several agents \(a, b\)"),
        ("x = 1\nimport nothing_of_the_kind", "line 2: ModuleNotFoundError"),
        ("def broken(:", "SyntaxError.*line 1"),
    ],
)
def test_a_faulty_agent_file_is_explained(monkeypatch, source, told):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("agent.py").write_text(source)
    with pytest.raises(antiphon.ConfigError, match=told):
        load_agent(Path("agent.py"))


def test_doctor_holds_a_live_turn_and_fails_on_a_broken_fallback():
    Path("agent.py").write_text(AGENT.format(greeting=None))
    Path("antiphon.toml").write_text(
        '[voice_model]\nfallbacks = ["spare"]\n[voice_model_providers.spare]\ntype = "openai"\napi_key = "$NEVER_SET"'
    )
    with python("agent.py", "doctor", "--live") as process:
        out, _ = process.communicate()

    *_, chosen, fallback = out.splitlines()
    assert chosen.startswith("ok") and '"Fine."' in chosen
    assert fallback.startswith("FAIL") and "NEVER_SET" in fallback
    assert process.returncode == 1


def test_help_imports_nothing_heavy():
    with python("-X", "importtime", "-m", "antiphon", "talk", "--help") as process:
        out, imports = process.communicate()
    assert "--say" in out
    assert not any(name in imports for name in ("numpy", "pydantic", "sqlalchemy"))


def test_every_public_name_loads():
    assert all(getattr(antiphon, name) for name in antiphon.__all__)
