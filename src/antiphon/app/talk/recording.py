"""One conversation in which a recording, or a synthesised line, is the microphone."""

import asyncio
import os
from pathlib import Path

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.app.concurrency import first_of
from antiphon.app.config import Config
from antiphon.app.host import Host
from antiphon.app.talk import OWNER
from antiphon.app.talk.keyboard import reading_keys
from antiphon.app.talk.secret_field import SecretField
from antiphon.app.talk.synthesis import synthesise
from antiphon.app.talk.views import View
from antiphon.audio.files import read_audio
from antiphon.core.context import Message
from antiphon.errors import AntiphonError
from antiphon.providers.cascade import create_speaker
from antiphon.runtime.events import Event
from antiphon.runtime.session import Session
from antiphon.transports.file import INPUT_RATE, FileTransport

_LEAD_IN = bytes(2 * INPUT_RATE // 4)  # a synthesised line has no silence before it
_LAST_WORDS_S = 1.0  # speech at the very end of the input is noticed within this, by a vendor's detector too


async def talk_to_recording(
    agent: Agent, config: Config, view: View, *, source: Path | str, output: Path | None
) -> None:
    """`source` is a file to play or a line to say. Whatever is wrong with either path is told before models load."""
    if output:
        _check_output(output, source)
    host = Host(agent, config)
    if isinstance(source, Path):
        pcm = await asyncio.to_thread(read_audio, source, INPUT_RATE)
    else:
        pcm = await _spoken(source, config)
    async with host:
        await converse(host, FileTransport(pcm, output), view)


async def converse(host: Host, transport: FileTransport, view: View) -> Session:
    """Run until the input is over and the agent has finished. A failure that cost the answer is raised."""
    session = await host.session(transport, Call(OWNER, channel="file"))
    field = SecretField(session.submit_secret, view.note)
    failures: list[str] = []

    def watch(event: Event) -> None:
        if event.type == "error":
            failures.append(event.payload["message"])
        view.show(event)
        field.on_event(event)

    async def finished() -> None:
        await transport.input_over.wait()
        await asyncio.sleep(_LAST_WORDS_S)
        await session.wait_idle()

    session.subscribe(watch)
    reason = "interrupted"
    with reading_keys(field.take) as has_keys:
        if not has_keys:
            field.how = "There is no keyboard, so it cannot be given. Run this in a terminal."
        await session.start()
        try:
            await first_of(finished(), session.wait_ended())
            reason = "input_ended"
        finally:
            await session.end(reason)
    if transport.failure:
        raise transport.failure
    if failures:
        raise AntiphonError(failures[-1])
    if not any(isinstance(entry.item, Message) and entry.item.role == "user" for entry in session.history):
        view.note("No words were heard in the input. Check that it holds speech, and is not too quiet.")
    return session


async def _spoken(text: str, config: Config) -> bytes:
    """The user's line, in the configured speaker's voice or else Piper's."""
    if not text.strip():
        raise AntiphonError("--say is empty. Give it a line to say.")
    speaker = create_speaker(config.voice_model.speaker or {"type": "piper"})
    try:
        await speaker.warm()
        pcm = await synthesise(speaker, text, config.voice_model.language, INPUT_RATE)
    finally:
        await speaker.close()
    if not pcm:
        raise AntiphonError("--say has no words that can be spoken. Give it a line to say.")
    return _LEAD_IN + pcm


def _check_output(output: Path, source: Path | str) -> None:
    if isinstance(source, Path) and output.exists() and source.exists() and output.samefile(source):
        raise AntiphonError(f"The output {output} is the input too. Give it another name.")
    if output.is_dir():
        raise AntiphonError(f"The output {output} is a folder. Name a .wav file.")
    if output.suffix.lower() not in (".wav", ""):
        raise AntiphonError(f"The output is always WAV. Name it {output.with_suffix('.wav')}.")
    if not output.parent.is_dir():
        raise AntiphonError(f"Cannot write {output}: there is no folder {output.parent}. Make it first.")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise AntiphonError(f"Cannot write {output}: permission denied. Choose another place.")
