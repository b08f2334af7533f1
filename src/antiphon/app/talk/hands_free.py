"""Puts the daemon together: devices, models, the HTTP bridge, the keyboard, signals and the view."""

import asyncio
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from functools import partial

from antiphon.agent.agent import Agent
from antiphon.agent.tasks import think
from antiphon.app.assistant import ASSISTANT
from antiphon.app.background.services import can_run_tasks
from antiphon.app.concurrency import first_of
from antiphon.app.config import Config
from antiphon.app.host import Host
from antiphon.app.server.application import configured_key
from antiphon.app.server.process import bind, listening
from antiphon.app.server.settings import ServerSettings
from antiphon.app.talk.bridge import Bridge
from antiphon.app.talk.daemon import Daemon
from antiphon.app.talk.keyboard import reading_keys
from antiphon.app.talk.secret_field import SecretField
from antiphon.app.talk.terminal import LiveView
from antiphon.app.talk.views import View
from antiphon.errors import AntiphonError
from antiphon.models.settings import WhisperSettings
from antiphon.ports.models import Recogniser
from antiphon.transports.device.hardware import SoundSystem
from antiphon.transports.device.sound_card import CardSettings, SoundCard


def sound_card(config: Config, system: SoundSystem | None = None) -> SoundCard:
    audio = config.audio
    card = SoundCard(
        CardSettings(
            audio.input_device,
            audio.output_device,
            audio.sample_rate,
            cancel_echo=config.flags.echo_cancellation,
            suppress_noise=audio.noise_suppression,
        ),
        system,
    )
    card.volume = audio.volume
    return card


async def talk_hands_free(agent: Agent, config: Config, view: View | None) -> None:
    """Run until stopped. With no `view`, the terminal gets the live one. Quick checks come before the models load."""
    if agent is ASSISTANT and config.device.builtin_tools:
        agent = replace(agent, memory=True, tasks=[think] if can_run_tasks() else [])
    host, card = Host(agent, config), sound_card(config)
    view = view or LiveView(sys.stdout, card)
    recogniser = _wake_recogniser(config)
    daemon = Daemon(host, card, recogniser)
    field = SecretField(lambda value: daemon.session and daemon.session.submit_secret(value), view.note)
    daemon.subscribe(view.show)
    daemon.subscribe(field.on_event)
    configured = configured_key(config.server)
    key = configured or secrets.token_urlsafe(24)
    async with AsyncExitStack() as stack:
        stack.enter_context(_waking_on_signal(daemon))  # first, as the signal would otherwise kill the process
        await card.find()
        listener = stack.enter_context(_bind(config.server))
        await stack.enter_async_context(host)
        if recogniser:
            stack.push_async_callback(recogniser.close)
            await recogniser.warm()
        await stack.enter_async_context(card)
        await card.wait_flowing()
        await stack.enter_async_context(listening(Bridge(daemon, key).application, listener, config.server))
        quitting = asyncio.Event()
        has_keys = stack.enter_context(reading_keys(partial(_press, daemon, field, quitting)))

        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        if not has_keys:
            field.how = f"There is no keyboard, so send it to {address}/api/secret."
        view.note(f"Typed requests go to {address}/api/chat" + ("" if configured else f" with the key {key}"))
        view.note("Space wakes or interrupts, M mutes, Q quits." if has_keys else "Ctrl-C or SIGTERM stops it.")
        if phrase := config.device.wake_phrase:
            view.note(f'Say "{phrase}" to wake it.')
        drawing = [view.keep_drawing()] if isinstance(view, LiveView) else []
        await first_of(daemon.run(), quitting.wait(), *drawing)


def _bind(settings: ServerSettings) -> socket.socket:
    """Always loopback, as a request opens the microphone. A port that nobody asked for is no reason not to talk."""
    loopback = settings.model_copy(update={"host": "127.0.0.1"})
    try:
        return bind(loopback)
    except AntiphonError:
        if "port" in settings.model_fields_set:
            raise
        return bind(loopback.model_copy(update={"port": 0}))


def _wake_recogniser(config: Config) -> Recogniser | None:
    if config.device.wake_phrase is None:
        return None
    from antiphon.models.whisper import WhisperRecogniser

    return WhisperRecogniser(WhisperSettings(model=config.device.wake_model))


@contextmanager
def _waking_on_signal(daemon: Daemon) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    loop = asyncio.get_running_loop()
    before = signal.signal(signal.SIGUSR1, lambda *_: loop.call_soon_threadsafe(daemon.wake, "signal"))
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, before)


def _press(daemon: Daemon, field: SecretField, quitting: asyncio.Event, key: str) -> None:
    if field.take(key):
        return
    match key.lower():
        case "q" | "\x03":
            quitting.set()
        case "m":
            daemon.card.muted = not daemon.card.muted
        case " " | "\n" | "\r":
            if daemon.session and not daemon.session.ended:
                daemon.session.interrupt()
            daemon.wake("key")
