import asyncio

import pytest

from antiphon import Agent, AntiphonError, Call, Host, Message, ProviderError, open_session
from antiphon.app.config import parse_config
from antiphon.providers import registry
from antiphon.testing.calls import ScriptedProvider
from antiphon.testing.memory_store import MemoryStore
from antiphon.transports.callback import CallbackTransport


@pytest.fixture
def made(monkeypatch):
    """The providers that the host has made, by name. Each answers with that name."""
    providers = {}

    def create(name, record):
        provider = providers[name] = ScriptedProvider({"": f"{name}."})
        if name == "xai":

            async def warm(settings):
                raise ProviderError("It is down.", retryable=True)

            provider.warm = warm
        return provider

    monkeypatch.setattr(registry, "create_provider", create)
    return providers


async def test_a_program_writes_to_an_agent_and_reads_its_events(made):
    async with open_session(Agent(), {"voice_model": {"instructions": "Be kind."}}) as session:
        events = session.events()
        session.send_text("Hello")
        ended = await anext(event async for event in events if event.type == "assistant.turn.ended")

    assert ended.payload["heard_text"] == "local."
    assert made["local"].model.prompts[-1].instructions.startswith("Be kind.")
    assert session.ended


async def test_a_program_gets_the_speech_and_can_reopen_the_session(made):
    speech, call = bytearray(), Call("ada")
    async with open_session(call=call, on_audio=speech.extend, output_rate=8_000) as session:
        await session.say("Hi there.")
    assert len(speech) / 16_000 == pytest.approx(0.54, abs=0.05)

    async with open_session(call=call, session_id=session.id) as reopened:
        assert [entry.item for entry in reopened.history] == [Message("assistant", "Hi there.")]


async def test_on_call_picks_an_agent_with_its_own_provider_and_leaving_ends_every_call(made):
    agent = Agent(on_call=lambda call: Agent(provider="gemini") if call.principal == "vip" else None)
    async with Host(agent, store=MemoryStore()) as host:
        sessions = [await host.session(CallbackTransport(), Call(who)) for who in ("vip", "anybody")]
        for session in sessions:
            await session.start()
            session.send_text("Who is there?")
        await asyncio.gather(*(session.wait_idle() for session in sessions))

        assert [session.history[-1].item.text for session in sessions] == ["gemini.", "local."]
        assert len(host.sessions) == 2
    assert [(await session.wait_ended()).reason for session in sessions] == ["shutdown", "shutdown"]
    assert not host.sessions


async def test_a_provider_that_cannot_warm_stops_the_start_only_if_it_has_no_fallback(made, caplog):
    with pytest.raises(ProviderError, match="It is down"):
        async with Host(Agent(provider="xai"), store=MemoryStore()):
            pass
    async with Host(
        Agent(provider="xai"), parse_config({"voice_model": {"fallbacks": ["local"]}}), store=MemoryStore()
    ):
        assert "It is down" in caplog.text


async def test_a_host_reads_the_configuration_in_the_working_folder(made, tmp_path, monkeypatch):
    (tmp_path / "antiphon.toml").write_text('[voice_model]\nprovider = "gemini"')
    monkeypatch.chdir(tmp_path)
    Host(Agent())
    assert list(made) == ["gemini"]


@pytest.mark.parametrize(
    ("colleague", "why"),
    [(Agent(name="billing", provider="xai"), "It is down"), (Agent(tools=[print], name="billing"), "not a tool")],
)
async def test_a_fault_of_an_agent_that_could_be_handed_the_call_stops_the_start(made, colleague, why):
    with pytest.raises(AntiphonError, match=why):
        async with Host(Agent(handovers=[colleague]), store=MemoryStore()):
            pass


async def test_an_on_call_that_hangs_does_not_hold_the_caller_for_ever(made, monkeypatch):
    monkeypatch.setattr("antiphon.app.host.ON_CALL_S", 0.01)
    with pytest.raises(AntiphonError, match="on_call took over"):
        await Host(Agent(on_call=lambda call: asyncio.Event().wait())).agent_for(Call())


class Server:
    def __init__(self):
        self.closed = asyncio.Event()

    async def tools(self):
        return []

    async def close(self):
        self.closed.set()


async def test_a_tool_server_that_was_made_for_one_call_is_closed_after_it(made, monkeypatch):
    monkeypatch.setattr("antiphon.app.tool_servers.LINGER_S", 0)
    shared, own = Server(), Server()
    colleague = Agent(tools=[shared], name="billing")
    agent = Agent(handovers=[colleague], on_call=lambda call: Agent(tools=[shared, own]))
    async with Host(agent, store=MemoryStore()) as host:
        async with await host.session(CallbackTransport()):
            assert not own.closed.is_set()
        await own.closed.wait()
        assert not shared.closed.is_set()
    assert shared.closed.is_set()


async def test_a_tool_server_is_closed_too_if_its_call_could_not_start(made, monkeypatch):
    monkeypatch.setattr("antiphon.app.tool_servers.LINGER_S", 0)
    own = Server()
    async with Host(Agent(on_call=lambda call: Agent(tools=[own])), store=MemoryStore()) as host:
        session = await host.session(CallbackTransport(), session_id="sess_erased")
        with pytest.raises(AntiphonError, match="no session"):
            await session.start()
        await asyncio.wait_for(own.closed.wait(), 10)
