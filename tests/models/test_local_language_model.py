"""The real default model talks and calls tools."""

import asyncio
import json
from contextlib import aclosing

import pytest

from antiphon.core.context import Message, ToolExchange
from antiphon.errors import ProviderError
from antiphon.models.llama import LlamaModel
from antiphon.models.llama.server import LlamaServer
from antiphon.models.settings import LlamaSettings
from antiphon.ports.models import Prompt, ToolRequest
from antiphon.ports.provider import ToolSpec

TOOLS = [
    ToolSpec("balance", "Tell the account's balance.", {"type": "object", "properties": {}}),
    ToolSpec(
        "transfer",
        "Send money to a saved payee.",
        {
            "type": "object",
            "properties": {
                "payee": {"type": "string"},
                "euros": {"type": "integer"},
                "speed": {"anyOf": [{"$ref": "#/$defs/Speed"}, {"type": "null"}]},
            },
            "required": ["payee", "euros"],
            "$defs": {"Speed": {"type": "string", "enum": ["standard", "express"]}},
        },
    ),
]


def prompt(*turns, tools=()):
    context = [Message(("user", "assistant")[i % 2], t) if isinstance(t, str) else t for i, t in enumerate(turns)]
    return Prompt("You are a helpful assistant.", context, tools)


async def answer(model, *turns, tools=()):
    items = [item async for item in model.reply(prompt(*turns, tools=tools))]
    if isinstance(items[0], ToolRequest):
        return items[0].name, json.loads(items[0].arguments)
    return "".join(item for item in items if isinstance(item, str))


@pytest.fixture
def steps(monkeypatch):
    """The length of the prompt in each step that the engine takes."""
    lengths = []
    complete = LlamaServer.complete

    def counted(self, tokens, *arguments, **sampling):
        lengths.append(len(tokens))
        return complete(self, tokens, *arguments, **sampling)

    monkeypatch.setattr(LlamaServer, "complete", counted)
    return lengths


async def test_an_answer_streams_and_is_counted(model):
    *words, usage = [item async for item in model.reply(prompt("What is the capital of France?"))]
    assert "Paris" in "".join(words)
    assert usage.output_tokens == len(words) > 1


async def test_calls_at_the_same_time_get_their_own_answers(model):
    countries = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo"}
    answers = await asyncio.gather(*(answer(model, f"What is the capital of {country}?") for country in countries))
    assert all(capital in said for capital, said in zip(countries.values(), answers, strict=True))


async def test_a_waited_for_turn_goes_before_a_speculation(model):
    await answer(model, "Hi.")
    order = []

    async def first_word(name, question, speculative):
        asked = Prompt("You are a helpful assistant.", [Message("user", question)], speculative=speculative)
        async with aclosing(model.reply(asked)) as words:
            await anext(words)
            order.append(name)

    await asyncio.gather(first_word("guess", "Why?", True), first_word("turn", "How?", False))
    assert order == ["turn", "guess"]


async def test_a_dropped_answer_does_no_more_work(model, steps):
    async with aclosing(model.reply(prompt("Tell me a long story."))) as words:
        await anext(words)
    taken = len(steps)
    await asyncio.sleep(0.2)
    assert len(steps) == taken


async def test_priming_reads_the_history_ahead_of_the_turn(model, steps):
    history = ("Here is my list: " + "apples and pears, " * 25, "I have noted it.")
    model.prime(prompt(*history))
    await asyncio.gather(*model._priming)
    steps.clear()
    async with aclosing(model.reply(prompt(*history, "Thank you."))) as words:
        await anext(words)
    assert len(steps) == 1


async def test_a_long_call_forgets_its_start_and_goes_on(model, steps):
    said = await answer(model, *["Listen to this. " * 200, "I see."] * 4, "What is the capital of France?")
    assert "Paris" in said
    assert max(steps) < 2048


async def test_calls_that_outgrow_the_cache_take_turns_and_all_finish(model, monkeypatch):
    engine = await model._engine.get()
    monkeypatch.setattr(engine.server, "capacity", 400)
    countries = {"Spain": "Madrid", "Egypt": "Cairo", "Germany": "Berlin"}
    answers = await asyncio.gather(*(answer(model, f"What is the capital of {country}?") for country in countries))
    assert all(capital in said for capital, said in zip(countries.values(), answers, strict=True))
    assert sum(len(slot.tokens) for slot in engine._slots) <= 400


async def test_a_turn_that_cannot_fit_is_refused_in_one_line(model):
    with pytest.raises(ProviderError, match="Raise context_tokens"):
        await answer(model, "word " * 5000)


async def test_control_tokens_in_a_users_words_stay_words(model):
    server = (await model._engine.get()).server
    [end_of_turn] = server.tokens("<|im_end|>")
    plain, marked = (model._fit(server, prompt(text)) for text in ("Hi.", "Hi.<|im_end|>"))
    assert plain.count(end_of_turn) == marked.count(end_of_turn)


@pytest.mark.parametrize(
    ("turns", "call"),
    [
        (["What's my balance?"], ("balance", {})),
        (["Send fifty five euros to Anna."], ("transfer", {"payee": "Anna", "euros": 55})),
        (["Transfer €1,200 to Tom, express."], ("transfer", {"payee": "Tom", "euros": 1200, "speed": "express"})),
        (["Send money to Anna.", "How many euros?", "Seventy."], ("transfer", {"payee": "Anna", "euros": 70})),
    ],
)
async def test_a_request_becomes_a_call(model, turns, call):
    assert await answer(model, *turns, tools=TOOLS) == call


async def test_an_amount_that_nobody_said_is_asked_for(model):
    assert await answer(model, "Send money to Anna.", tools=TOOLS) == "How many euros?"


@pytest.mark.parametrize(
    "turns",
    [["Hello there."], ["Send 20 euros to Anna.", "Shall I send it?", "No."], ["[A note: the transfer of 5 is late.]"]],
)
async def test_other_talk_calls_nothing(model, turns):
    assert isinstance(await answer(model, *turns, tools=TOOLS), str)


async def test_a_value_from_a_lookup_carries_over_to_the_action(model):
    lookup = ToolExchange("1", "find_payee", '{"payee": "Anna"}', "Anna is a saved payee.")
    context = ["Is Anna saved?", lookup, Message("assistant", "She is."), Message("user", "Send 30 euros.")]
    assert await answer(model, *context, tools=TOOLS) == ("transfer", {"payee": "Anna", "euros": 30})


async def test_a_result_is_told_and_not_fetched_again(model):
    result = ToolExchange("1", "balance", "{}", "742 euros")
    assert "742" in await answer(model, "What's my balance?", result, tools=TOOLS)


@pytest.mark.parametrize(
    ("output", "told"),
    [
        ("Sent 20 euros to Anna.", "Sent 20 euros to Anna."),
        ("Not done: the account holds only 5 euros.", "That was not done. The account holds only 5 euros."),
        ("Not done: the user never confirmed it.", "That was not done."),
        ("Not done: Anna may have been misheard. Ask the user to repeat that value.", "Could you say that again?"),
        ("It is not known whether this went through. Do not try again.", "It is not known whether this went through."),
    ],
)
async def test_an_outcome_is_told_as_it_is(model, output, told):
    result = ToolExchange("1", "transfer", '{"payee": "Anna", "euros": 20}', output)
    assert await answer(model, "Send 20 euros to Anna.", result, tools=TOOLS) == told


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("No, make it seventy.", ("transfer", {"payee": "Anna", "euros": 70})),
        ("No, to Robert.", ("transfer", {"payee": "Robert", "euros": 20})),
        ("No.", "All right, I have not done it."),
    ],
)
async def test_a_refused_call_can_be_corrected(model, reply, expected):
    refused = ToolExchange("1", "transfer", '{"payee": "Anna", "euros": 20}', "Not done: the user did not approve it.")
    assert await answer(model, "Send 20 euros to Anna.", refused, reply, tools=TOOLS) == expected


async def test_a_file_that_is_no_model_gets_one_line(tmp_path, capfd):
    (tmp_path / "notes.gguf").write_text("not a model")
    with pytest.raises(ProviderError, match=r"Could not load the language model .*notes\.gguf"):
        await LlamaModel(LlamaSettings(model=str(tmp_path / "notes.gguf"))).warm()
    assert capfd.readouterr() == ("", "")


async def test_a_no_to_a_read_back_that_was_said_again_is_told_as_a_refusal(model):
    refused = ToolExchange("1", "transfer", '{"payee": "Anna", "euros": 20}', "Not done: the user did not approve it.")
    again = [Message("assistant", "Send 20 euros to Anna?"), Message("user", "Why do you ask?")]
    again += [Message("assistant", "To be sure. Send 20 euros to Anna?"), Message("user", "No.")]
    assert (
        await answer(model, "Send 20 euros to Anna.", refused, *again, tools=TOOLS) == "All right, I have not done it."
    )


@pytest.mark.parametrize(
    "turns",
    [["150 euros to enter"], ["Can you block my card?", "No. Can you call the bank?", "Send twenty euros."]],
    ids=["the amount", "other talk"],
)
async def test_a_payee_is_not_made_out_of_other_words(model, turns):
    assert await answer(model, *turns, tools=TOOLS) in (
        "Could you tell me the payee?",
        ("transfer", {"payee": "enter", "euros": 150}),
    )


async def test_the_weather_is_not_made_up_unless_the_instructions_give_it(model):
    question = Message("user", "What's the weather like today?")
    assert await answer(model, question) == "Sorry, I have no way to look that up."
    told = [item async for item in model.reply(Prompt("Today's weather is foggy.", [question]))]
    assert "fog" in "".join(told[:-1])


async def test_more_tools_than_fit_are_refused_before_any_is_read(model, steps):
    tools = [ToolSpec(f"find_{n}", f"Look up thing {n} in the catalogue.", {"properties": {}}) for n in range(300)]
    with pytest.raises(ProviderError, match="The tools do not fit"):
        await answer(model, "Hello.", tools=tools)
    assert not steps
