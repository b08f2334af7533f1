from antiphon import Agent, Call, Profile
from antiphon.store.erasure import erase_principal
from antiphon.testing import MemoryStore, virtual_time
from tests.background.hosts import as_typed, scripted_host, use, visit

PROFILES = {"kiosk": Profile(memory="session"), "hotline": Profile(memory="none")}
AGENT = Agent("Be helpful.", memory=True, profiles=PROFILES)
NOTHING = "I have not been told to remember anything."


async def test_a_user_saves_recalls_and_forgets_across_restarts_and_nobody_else_can(url):
    async with scripted_host(AGENT, as_typed, url=url) as host, visit(host, "ada") as ada:
        await ada.type(use("remember", fact="I am allergic to peanuts"))
        await ada.type(use("remember", fact="My locker is number 12"))
        await ada.type("We are going to Lisbon in May.")

    async with scripted_host(AGENT, as_typed, url=url) as host, visit(host, "ada") as ada, visit(host, "bob") as bob:
        assert await bob.type(use("recall", about="allergies")) == NOTHING
        assert "nothing" in await bob.type(use("search_history", topic="Lisbon"))
        assert "nothing like that" in await bob.type(use("forget", fact="allergic to peanuts"))

        assert await ada.type(use("recall", about="my allergies")) == "You told me: I am allergic to peanuts."
        assert "you said: We are going to Lisbon in May." in await ada.type(use("search_history", topic="lisbon"))
        assert "nothing like that" in await ada.type(use("forget", fact="my phone number"))
        assert "forgotten" in await ada.type(use("forget", fact="the locker"))
        assert await ada.type(use("recall")) == "You told me: I am allergic to peanuts."


@virtual_time
async def test_anonymous_callers_and_narrow_profiles_share_nothing():
    async with scripted_host(AGENT, as_typed, store=MemoryStore()) as host:
        async with visit(host, "ada") as ada:
            await ada.type(use("remember", fact="I like tea"))
        # One client secret gives each of its calls the same anonymous name.
        for caller in ({"principal": Call().principal}, {"principal": "ada", "profile": "kiosk"}):
            async with visit(host, **caller) as first, visit(host, **caller) as second:
                await first.type(use("remember", fact="I am in a hurry"))
                assert await first.type(use("recall")) == "You told me: I am in a hurry."
                assert await second.type(use("recall")) == NOTHING
        async with visit(host, "ada", profile="hotline") as ada:
            assert "no memories" in await ada.type(use("remember", fact="I rang the hotline"))
            assert "no memories" in await ada.type(use("recall"))
        async with visit(host, "ada") as ada:
            assert await ada.type(use("recall")) == "You told me: I like tea."


async def test_secrets_are_refused_and_erasure_takes_the_rest(tmp_path):
    def stored():
        return b"".join(file.read_bytes() for file in tmp_path.glob("calls.db*"))

    async with scripted_host(AGENT, as_typed, url=f"sqlite:///{tmp_path}/calls.db") as host:
        async with visit(host, "ada") as ada:
            assert "do not keep" in await ada.type(use("remember", fact="my card is 4111 1111 1111 1111"))
            await ada.type(use("remember", fact="My cat is called Marzipan"))
        await host.notify("Marzipan is hungry.", principal="ada")
        assert b"Marzipan" in stored() and b"4111 1111" not in stored()
        await erase_principal(host.store, "ada")
        assert b"Marzipan" not in stored()


@virtual_time
async def test_an_agent_that_asks_for_neither_gets_no_tools():
    async with scripted_host(store=MemoryStore()) as host, visit(host, "ada") as ada:
        await ada.type("Hello.")
        assert not host.providers_for(host.agent)[0].model.prompts[-1].tools
