"""The checks of `antiphon doctor`. Each uses the real thing, as a call would."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from antiphon.agent.agent import Agent
from antiphon.agent.tools import close_tools, resolve_tools
from antiphon.app.config import Config, load_config
from antiphon.app.config.reading import find_file
from antiphon.app.config.records import provider_names, provider_record
from antiphon.app.host import Host
from antiphon.app.talk.hands_free import sound_card
from antiphon.errors import AntiphonError
from antiphon.ports.provider import Provider
from antiphon.providers import registry
from antiphon.store import open_store
from antiphon.testing.memory_store import MemoryStore
from antiphon.transports.callback import CallbackTransport

Verdict = Literal["ok", "warn", "FAIL"]

_LIVE_LIMIT_S = 60


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    subject: str
    detail: str


async def examine(agent: Agent, path: Path | None, *, live: bool) -> AsyncIterator[Finding]:
    """What only some uses need, such as a microphone or a record that is not chosen, earns a warning at most."""
    try:
        config = load_config(path)
        used = provider_names(config, agent.provider, agent.language or config.voice_model.language)
    except AntiphonError as error:
        yield Finding("FAIL", "configuration", str(error))
        return
    yield Finding("ok", "configuration", str(find_file(path) or "no file, so the defaults"))
    yield await _check("store", _store(config))
    yield await _check("tools", _tools(agent))
    yield await _check("devices", _devices(config), "warn")
    for name in config.voice_model_providers:
        if name not in used:
            yield await _check("provider", _unused(config, name), "warn")
    for name in used:
        yield await _check("provider", _provider(config, name, live=live))


async def _check(subject: str, check: Awaitable[str], on_failure: Verdict = "FAIL") -> Finding:
    try:
        return Finding("ok", subject, await check)
    except AntiphonError as error:
        return Finding(on_failure, subject, str(error))


async def _store(config: Config) -> str:
    async with open_store(config.store.url) as store:
        return store.database.name


async def _tools(agent: Agent) -> str:
    try:
        return ", ".join(tool.name for tool in await resolve_tools(agent.tools)) or "none"
    finally:
        await close_tools(agent.tools)


async def _devices(config: Config) -> str:
    microphone, speaker = await sound_card(config).find()
    return f"sound flows through the microphone ({microphone.name}) and the speaker ({speaker.name})"


def _create(config: Config, name: str) -> Provider:
    return registry.create_provider(name, provider_record(config, name))


async def _unused(config: Config, name: str) -> str:
    await _create(config, name).close()
    return f"{name} is valid, and not in use"


async def _provider(config: Config, name: str, *, live: bool) -> str:
    """Each is tried alone, so that a fallback cannot hide a failure. Nothing is stored, and no tool is offered."""
    provider = _create(config, name)
    try:
        async with Host(Agent(), config, providers=[provider], store=MemoryStore()) as host:
            if not live:
                return f"{name} is valid and any local models load; --live holds a real turn with it"
            return f"{name} {await asyncio.wait_for(_one_turn(host), _LIVE_LIMIT_S)}"
    except TimeoutError:
        raise AntiphonError(f"{name} gave no answer in {_LIVE_LIMIT_S} s. Check the network and the model.") from None
    except AntiphonError as error:
        raise AntiphonError(f"{name}: {error}") from error


async def _one_turn(host: Host) -> str:
    async with await host.session(CallbackTransport(lambda pcm: None)) as session:
        events = session.events()
        session.send_text("Say hello in three words.")
        async for event in events:
            if event.type in ("error", "provider.degraded"):
                raise AntiphonError(event.payload["message"])
            if event.type == "assistant.turn.ended" and event.payload["heard_ms"]:
                seconds = event.payload["heard_ms"] / 1000
                return f'answered with {seconds:.1f} s of speech: "{event.payload["heard_text"]}"'
            if event.type == "assistant.turn.ended":
                break
    raise AntiphonError("The answer held no speech. Check the model and the voice.")
