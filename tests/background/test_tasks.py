import asyncio
import stat
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from antiphon import Agent, ConfigError, HookPoint, Host, TaskContext, ToolError, hook, task, think, tool
from antiphon.store.erasure import erase_principal
from tests.app.rooms import eventually, simulated_daemon
from tests.background.hosts import as_typed, scripted_host, use, visit


@asynccontextmanager
async def working(url, *tasks, replies=as_typed, **fields):
    async with scripted_host(Agent("Be helpful.", tasks=tasks, **fields), replies, url=url) as host:
        yield host


async def state_of(host, principal, state):
    async with asyncio.timeout(60):
        while (await host.tasks.find(principal))[0].state != state:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


def shop():
    bought = []

    @tool(confirm="Buy {item}?")
    async def buy(item: str) -> str:
        """Buy something."""
        bought.append(item)
        return "Bought."

    @task
    async def order(ctx: TaskContext, item: str) -> str:
        """Order something when it is back in stock."""
        outcome = await ctx.act(buy, item=item)
        return f"The order is {outcome.status}."

    return buy, order, bought


async def test_a_task_asks_outlives_a_restart_and_acts_through_a_call_on_another_worker(url):
    buy, _, bought = shop()
    searches, ended = [], []

    def search(item):
        searches.append(item)
        return {"price": 3}

    @task
    async def find(ctx: TaskContext, item: str) -> str:
        """Find and buy something."""
        offer = await ctx.step(search, item)
        colour = await ctx.ask("Which colour?")
        outcome = await ctx.act(buy, item=f"{colour} {item}")
        return f"{outcome.output} It cost {offer['price']}."

    hooks = [hook(HookPoint.TASK_COMPLETED)(lambda event: ended.append(event.data.get("task")))]
    async with working(url, find, tools=[buy]) as host, visit(host, "ada") as ada, visit(host, "bob") as bob:
        assert "I have started" in await ada.type(use("find", item="hat"))
        await ada.hears("Which colour?")
        assert await bob.type(use("check_tasks")) == "There are no background tasks."
        assert "No background task" in await bob.type(use("answer_task", answer="green"))
        assert "No background task" in await bob.type(use("cancel_task"))

    async with working(url, find, tools=[buy], hooks=hooks) as host:
        async with visit(host, "ada") as ada:
            assert await ada.type(use("check_tasks")) == "The task find (hat) is waiting for you. Which colour?"
            await ada.type(use("answer_task", answer="red"))
        # A process has one DBOS, so this worker has the calls and leaves the tasks to the other.
        other = scripted_host(Agent("Be helpful.", [buy]), as_typed, url=url)
        async with other, visit(other, "ada") as ada:
            assert (await ada.until("approval.requested"))["read_back"] == "Buy red hat?"
            await ada.until("approval.armed")
            assert bought == []
            ada.session.send_text("Yes.")
            await ada.hears("Bought. It cost 3.")
        (operation,) = [each for each in await host.store.ledger.find() if each.tool == "buy"]

    assert (searches, bought, operation.state, operation.approval) == (["hat"], ["red hat"], "done", "Yes.")
    assert [each.state for each in ended if each] == ["completed"]


async def test_each_way_of_ending_is_told(tmp_path, caplog):
    stopped, delivered = asyncio.Event(), []

    @task
    def broken() -> None:
        """Crash."""
        raise KeyError("an internal detail")

    @task
    async def refused(ctx: TaskContext) -> None:
        """Give up."""
        await ctx.tell("Halfway there.")
        await ctx.sleep(0.1)
        raise ToolError("The shop is shut.")

    @task(timeout=0.1)
    async def slow() -> None:
        """Overrun."""
        await asyncio.sleep(600)

    @task
    async def endless() -> None:
        """Go on for ever."""
        try:
            await asyncio.sleep(600)
        finally:
            stopped.set()

    @task(deliver=delivered.append)
    async def quiet() -> dict[str, int]:
        """Report to a callback."""
        return {"total": 7}

    def replies(prompt):
        return "Rayleigh scattering." if not prompt.tools else as_typed(prompt)

    tasks = broken, refused, slow, endless, quiet, think
    async with working(None, *tasks, replies=replies) as host, visit(host, "ada") as ada:
        await ada.type(use("think", question="Why is the sky blue?"))
        for each in tasks[:-1]:
            await host.tasks.start(each, "ada")
        await eventually(lambda: len(ada.payloads("notification.acknowledged")) == 5)
        assert await ada.type(use("cancel_task")) == "I have cancelled the task endless."
        await stopped.wait()
        states = {each.name: each.state for each in await host.tasks.find("ada")}

    sorry = "Sorry, I could not finish what you asked for earlier."
    assert set(ada.heard[1:-1]) == {
        "I have finished what you asked for earlier. Rayleigh scattering.",
        "Halfway there.",
        sorry,
        f"{sorry} The shop is shut.",
        f"{sorry} It took too long.",
    }
    assert {"broken", "refused", "slow"} == {p["name"] for p in ada.payloads("task.changed") if p["state"] == "failed"}
    assert (states["endless"], [each.output for each in delivered]) == ("cancelled", ['{"total":7}'])
    assert "KeyError" in caplog.text


async def test_a_no_is_final_but_silence_or_hanging_up_leaves_the_write_for_later(monkeypatch):
    buy, order, bought = shop()
    async with working(None, order, tools=[buy]) as host:
        await host.tasks.start(order, "ada", item="milk")
        with monkeypatch.context() as patch:
            patch.setattr("antiphon.core.gate.ANSWER_MS", 50)
            async with visit(host, "ada") as ada:
                assert (await ada.until("tool.finished"))["status"] == "unconfirmed"
        async with visit(host, "ada") as ada:
            await ada.until("approval.armed")
        async with visit(host, "ada") as ada:
            await ada.until("approval.armed")
            ada.session.send_text("No.")
            await ada.hears("The order is failed.")
    assert bought == []


async def test_a_task_whose_steps_have_changed_fails_aloud_when_its_callback_is_broken_too(monkeypatch):
    monkeypatch.setattr("antiphon.app.background.tasks.run._DELIVERY_PAUSES_S", (0, 0, 0))
    tries = []

    def deliver(record):
        tries.append(record.state)
        raise ConnectionError

    def version(first_step):
        @task(deliver=deliver)
        async def plan(ctx: TaskContext) -> None:
            """Make a plan."""
            await ctx.step(first_step)
            await ctx.ask("When?")

        return plan

    async with working(None, plan := version(list)) as host:
        await host.tasks.start(plan, "ada")
        await state_of(host, "ada", "waiting")
    async with working(None, version(dict)) as host:
        await state_of(host, "ada", "failed")
        async with visit(host, "ada") as ada:
            await ada.hears("Sorry")
    assert (tries, ada.heard) == (["failed"] * 3, ["Sorry, I could not finish what you asked for earlier."])


async def test_dbos_holds_no_words_and_erasure_stops_a_task(tmp_path):
    stopped = asyncio.Event()

    @task
    async def watch(ctx: TaskContext, pet: str) -> None:
        """Watch a pet."""
        await ctx.step(lambda: f"{pet} is asleep")
        with pytest.raises(ToolError, match="bites"):
            await ctx.step(fail, pet)
        try:
            await ctx.ask(f"Shall I wake {pet}?")
        finally:
            stopped.set()

    def fail(pet):
        raise ToolError(f"{pet} bites.")

    def stored(pattern):
        return b"".join(file.read_bytes() for file in tmp_path.glob(pattern))

    async with working(f"sqlite:///{tmp_path}/calls.db", watch) as host:
        await host.tasks.start(watch, "ada", pet="Marzipan")
        await state_of(host, "ada", "waiting")
        assert b"Marzipan bites" in stored("calls.db*") and b"Marzipan" not in stored("calls.db.tasks*")
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("calls.db*")} == {0o600}
        await erase_principal(host.store, "ada")
        await stopped.wait()
        assert await host.tasks.find("ada") == []
    assert b"Marzipan" not in stored("calls.db*")


async def test_a_device_in_standby_opens_its_microphone_only_to_ask():
    buy, order, bought = shop()
    async with simulated_daemon({}, agent=Agent("", [buy], tasks=[order]), standby=True) as room:
        await room.daemon.host.tasks.start(order, "device", item="tea")
        await room.until("approval.armed")
        room.say("yes")
        await eventually(lambda: bought == ["tea"])


async def test_a_value_that_would_be_masked_stops_the_task_and_a_long_result_arrives_whole():
    @task
    async def track(ctx: TaskContext, parcel: str) -> str:
        """Track a parcel."""
        with pytest.raises(ToolError, match="The code looks like a secret"):
            await ctx.step(lambda: [{"code": 4021}])
        return "It is on its way. " * 400 + "That is all."

    async with working(None, track) as host:
        with pytest.raises(ToolError, match="The parcel looks like a secret"):
            await host.tasks.start(track, "ada", parcel="4111111111111111")
        await host.tasks.start(track, "ada", parcel="AB12")
        while not (reports := await host.notifications.pending("ada")):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert reports[0].text.endswith("That is all.")


async def test_a_user_has_at_most_eight_under_way():
    buy, order, _ = shop()
    async with working(None, order, tools=[buy]) as host:
        for item in "abcdefgh":
            await host.tasks.start(order, "ada", item=item)
        with pytest.raises(ToolError, match="8 tasks"):
            await host.tasks.start(order, "ada", item="i")
        await host.tasks.start(order, "bob", item="i")


def test_mistakes_in_declaring_one_are_named():
    buy, order, _ = shop()
    with pytest.raises(ConfigError, match="decorate it with @task"):
        Host(Agent(tasks=[buy]))
    with pytest.raises(ConfigError, match="Two tasks"):
        Host(Agent(tasks=[order, shop()[1]]))
    with pytest.raises(ConfigError, match="no option 'retries'"):
        task(retries=3)


def test_dbos_is_not_imported_until_it_is_needed(request):
    program = """
import asyncio, sys
from antiphon import Agent, think
from tests.background.hosts import scripted_host
async def main():
    async with scripted_host(Agent(memory=True, tasks=[think])):
        await asyncio.sleep(0.2)
asyncio.run(main())
sys.exit("dbos" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], cwd=request.config.rootpath, check=True)
