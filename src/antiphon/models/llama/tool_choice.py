"""Tool calls for models that were never taught to make them.

A small model cannot write a call unprompted, but it can finish a pattern. So it first labels the user's message with
a tool or with "chat", and then fills in the arguments one at a time, each under a grammar made from its schema.
"""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from antiphon.core.context import ContextItem, Message, ToolExchange
from antiphon.models.lane import LANE
from antiphon.models.llama import commands, evidence
from antiphon.models.llama.engine import Engine
from antiphon.models.llama.prompt import inert, line
from antiphon.models.llama.results import just_refused
from antiphon.ports.models import Prompt, ToolRequest
from antiphon.ports.provider import ToolSpec
from antiphon.words.approval import judge_reply

_CHAT = "chat"
_RELEVANCE_WEIGHT = 1.5  # in log odds for each word shared with a tool, so a model that is sure still has its way
_CHAT_PRIOR = 0.5
_UNLIKELY = -12.0
_RECENT_ITEMS = 7
_MESSAGE_CHARACTERS = 1000
_NOTES = re.compile(r"\A(?:\[.*?\](?:\n\n|\Z))+", re.DOTALL)
# Under its own name the smallest model never picks this built-in tool. Under the word, it picks it too readily.
_TRANSFER, _PERSON = "transfer_to_person", "person"
FILLING_EXAMPLES = """Copy each value from the request. Write null for a value that the request does not give.

Task: Reserve a table. Needs: guests, evening, surname
Request: A table for four on Sunday please, under Okafor.
Values: {"guests": 4, "evening": "Sunday", "surname": "Okafor"}

Task: Post a parcel. Needs: recipient, town
Request: I want to post something.
Values: {"recipient": null, "town": null}

Task: Rent a car. Needs: driver, days, colour
Request: Rent one for my sister, a red one.
Values: {"driver": "sister", "days": null, "colour": "red"}

"""


@dataclass(frozen=True, slots=True)
class Missing:
    """A tool is wanted, but the user has not given these of its required arguments."""

    fields: Mapping[str, evidence.Schema]

    @property
    def wanted(self) -> str:
        return " and ".join(self.fields).replace("_", " ")

    @property
    def question(self) -> str:
        """A count such as "euros" fits no list, so it is asked for last, by itself."""
        named = {n: s for n, s in self.fields.items() if not (evidence.is_number(s) and n.endswith("s"))}
        return f"Could you tell me the {Missing(named).wanted}?" if named else f"How many {self.wanted}?"


def labelled_tools(engine: Engine, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Those that the model itself chooses between."""
    return [tool for tool in tools if not (engine.server.small and commands.is_command(tool))]


def labelling_examples(tools: Sequence[ToolSpec]) -> str:
    intents = "".join(f"{_label_of(tool)}({', '.join(evidence.fields(tool))}): {_summary(tool)}\n" for tool in tools)
    examples = [
        ("Hello.", _CHAT),
        ("I don't like that.", _CHAT),
        *((_example(tool), _label_of(tool)) for tool in tools),
        ("Why is the sky blue?", _CHAT),
        ("Okay, great.", _CHAT),
    ]
    shown = "".join(f"Message: {message}\nIntent: {label}\n\n" for message, label in examples)
    return inert(
        f"Each message to an assistant is labelled with its intent.\n\nIntents:\n{intents}{_CHAT}: Anything else.\n\n"
        f"{shown}Message:"
    )


class ToolChooser:
    """Decides one turn."""

    def __init__(self, engine: Engine, prompt: Prompt, due: float) -> None:
        self._engine, self._server = engine, engine.server
        self._tools, self._context = labelled_tools(engine, prompt.tools), prompt.context
        self._commands = [tool for tool in prompt.tools if tool not in self._tools]
        self._due = due

    async def choose(self) -> ToolRequest | Missing | None:
        """None means that the model should speak."""
        context = list(map(_without_notes, self._context))
        while context and isinstance(last := context[-1], ToolExchange):
            if any(tool.name == last.name for tool in (*self._tools, *self._commands)):
                return None  # its result is to be told
            context.pop()  # another agent handed the turn over
        if not context or not isinstance(turn := context[-1], Message) or turn.role != "user" or not turn.text:
            return None
        if called := commands.command(self._commands, turn.text):
            return _request(*called)
        # Matching words takes time on the event loop, and a request is at the end of a long turn.
        context = [replace(i, text=i.text[-_MESSAGE_CHARACTERS:]) if isinstance(i, Message) else i for i in context]
        turn = replace(turn, text=turn.text[-_MESSAGE_CHARACTERS:])
        if correction := await self._correct(context, turn):
            return correction
        thread = _thread(context)
        if tool := await self._label(turn.text):
            values = await self._fill(tool, _about(tool, thread) if self._server.small else context[-_RECENT_ITEMS:])
            return _request(tool, _carried_over(tool, context) | values)
        notes = self._context[len(context) - 1]
        if isinstance(notes, Message) and (called := commands.awaited_answer(self._commands, notes.text, turn.text)):
            return _request(*called)
        # Alone it asks for nothing, but it may answer the assistant's question about a request made before.
        verdict = judge_reply(turn.text)
        if len(thread) > 1 and verdict != "no":
            tool = await self._label(" ".join(item.text for item in thread))
            values = await self._fill(tool, thread) if tool else {}
            if tool and (verdict == "yes" or any(_gives(turn.text, value) for value in values.values())):
                return _request(tool, _carried_over(tool, context) | values)
        return None

    async def _correct(self, context: Sequence[ContextItem], turn: Message) -> ToolRequest | Missing | None:
        """Words such as "no, make it seventy" change the call that was just refused, and keep its other values."""
        refused = just_refused(context)
        tool = next((tool for tool in self._tools if refused and tool.name == refused.name), None)
        if not refused or not tool:
            return None
        before, fields = _arguments(refused), evidence.fields(tool)
        changes = {
            name: value
            for name, value in (await self._fill(tool, [turn])).items()
            # Any word could be taken for free text, so only a name counts: one with a capital, in mid-sentence.
            if not _is_free_text(fields[name], value) or (value[:1].isupper() and turn.text.find(value) > 0)
        }
        return _request(tool, before | changes) if before | changes != before else None

    async def _label(self, message: str) -> ToolSpec | None:
        if not self._tools:
            return None
        message = inert(" ".join(message[-_MESSAGE_CHARACTERS:].split()))
        prompt = await self._engine.tokens(f"{labelling_examples(self._tools)} {message}\nIntent:", self._due)
        priors = {_label_of(tool): _RELEVANCE_WEIGHT * evidence.relevance(tool, message) for tool in self._tools}
        if self._server.small and not evidence.share_said(_PERSON, message):
            priors.pop(_PERSON, None)
        async with self._engine.reading(prompt, self._due) as slot:
            label = await LANE.run(partial(self._likeliest, prompt, slot, {_CHAT: _CHAT_PRIOR} | priors), self._due)
        return next((tool for tool in self._tools if _label_of(tool) == label), None)

    def _likeliest(self, prompt: list[int], slot: int, priors: dict[str, float]) -> str:
        """Reads the labels' tokens only as far as is needed to tell the best label from the rest."""
        labels = {label: self._server.tokens(f" {label}\n") for label in priors}
        scores, depth = dict(priors), 0
        while len(labels) > 1:
            chances = self._server.next_tokens(prompt + next(iter(labels.values()))[:depth], slot)
            scores = {label: scores[label] + chances.get(ids[depth], _UNLIKELY) for label, ids in labels.items()}
            best = labels[max(scores, key=scores.__getitem__)]
            labels = {label: ids for label, ids in labels.items() if ids[depth] == best[depth]}
            depth += 1
        return next(iter(labels))

    async def _fill(self, tool: ToolSpec, recent: Sequence[ContextItem]) -> dict[str, Any]:
        fields = evidence.fields(tool)
        said = "\n".join(item.text for item in recent if isinstance(item, Message) and item.role == "user")
        needs = ", ".join(f"{n} ({s['description']})" if "description" in s else n for n, s in fields.items())
        request = " ".join(text[-_MESSAGE_CHARACTERS:] for _, text in map(line, recent))
        text = FILLING_EXAMPLES + inert(f"Task: {_summary(tool)} Needs: {needs}\nRequest: {request}\nValues: {{")
        values: dict[str, Any] = {}
        for name, schema in fields.items():
            text += f"{json.dumps(name)}:"
            required = name in tool.parameters.get("required", ())
            others = [other for key, other in fields.items() if key != name]
            options = evidence.allowed_values(schema, said, required, others) if self._server.small else None
            if options is not None and len(options) == 1:
                value = options[0]
            else:
                # Offered null, a small model nearly always takes it. Made to guess, it copies what is there to copy.
                may_skip = not (required and self._server.small)
                allowed = {"enum": options} if options else {"anyOf": [schema, *[{"type": "null"}] * may_skip]}
                value = await self._value(text, allowed | {"$defs": tool.parameters.get("$defs", {})})
            if value is not None and not (self._server.small and self._invented(tool, schema, value, values)):
                values[name] = value
            text += f" {inert(json.dumps(values.get(name), ensure_ascii=False))}, "
        if self._server.small:
            # Made to guess a name, it may copy the amount.
            amounts = {str(value) for name, value in values.items() if evidence.is_number(fields[name])}
            return {n: v for n, v in values.items() if not (_is_free_text(fields[n], v) and v in amounts)}
        return values

    async def _value(self, text: str, schema: evidence.Schema) -> Any:
        prompt = await self._engine.tokens(text, self._due)
        async with self._engine.reading(prompt, self._due) as slot:
            return await LANE.run(partial(self._server.json_value, prompt, slot, schema), self._due)

    def _invented(self, tool: ToolSpec, schema: evidence.Schema, value: Any, others: dict[str, Any]) -> bool:
        """Free text that neither the user nor a tool gave, or that echoes the tool's words or another argument."""
        if not _is_free_text(schema, value):
            return False
        known = " ".join(text for role, text in map(line, self._context[-_RECENT_ITEMS:]) if role == "user")
        echoes = " ".join([tool.name, _summary(tool), *evidence.fields(tool), *map(str, others.values())])
        return evidence.share_said(value, known) < 0.5 or evidence.share_said(value, echoes) == 1


def _is_free_text(schema: evidence.Schema, value: Any) -> bool:
    return isinstance(value, str) and not schema.keys() & {"enum", "format", "pattern"}


def _without_notes(item: ContextItem) -> ContextItem:
    """The cascade puts its notes, each a paragraph in square brackets, before the user's words."""
    return Message(item.role, _NOTES.sub("", item.text)) if isinstance(item, Message) else item


def _thread(context: Sequence[ContextItem]) -> list[Message]:
    """The user's last turn, and before it each question of the assistant's with the turn that prompted it."""
    thread: list[Message] = []
    for item in reversed(context[-_RECENT_ITEMS:]):
        if not isinstance(item, Message):
            return thread[1:] if thread[0].role == "user" and len(thread) > 1 else thread
        if item.role == "assistant" and not item.text.rstrip().endswith(("?", "？")):
            break
        thread.insert(0, item)
    return thread


def _about(tool: ToolSpec, thread: list[Message]) -> list[Message]:
    """The thread, less any earlier talk of something else."""
    begun = (i for i, item in enumerate(thread) if item.role == "user" and evidence.relevance(tool, item.text))
    return thread[next(begun, -1) :]


def _carried_over(tool: ToolSpec, context: Sequence[ContextItem]) -> dict[str, Any]:
    """After "what is free on Tuesday?", a booking at eleven is for Tuesday: another tool's call has the value."""
    last = next((item for item in reversed(context[-_RECENT_ITEMS:]) if isinstance(item, ToolExchange)), None)
    if not last or last.name == tool.name:
        return {}
    return {name: value for name, value in _arguments(last).items() if name in tool.parameters.get("required", ())}


def _arguments(exchange: ToolExchange) -> dict[str, Any]:
    """Another model may have written them, and badly."""
    try:
        return dict(json.loads(exchange.arguments))
    except (ValueError, TypeError):
        return {}


def _gives(text: str, value: Any) -> bool:
    return value in evidence.numbers(text) or evidence.share_said(str(value), text) >= 0.5


def _request(tool: ToolSpec, values: dict[str, Any]) -> ToolRequest | Missing:
    if missing := [name for name in tool.parameters.get("required", ()) if name not in values]:
        return Missing({name: evidence.fields(tool).get(name, {}) for name in missing})
    return ToolRequest(f"call_{uuid.uuid4().hex[:24]}", tool.name, json.dumps(values, ensure_ascii=False))


def _label_of(tool: ToolSpec) -> str:
    return _PERSON if tool.name == _TRANSFER else tool.name


def _summary(tool: ToolSpec) -> str:
    return " ".join(tool.description.split("\n\n")[0].split())[:200] or tool.name.replace("_", " ")


def _example(tool: ToolSpec) -> str:
    options = [str(schema["enum"][0]) for schema in evidence.fields(tool).values() if schema.get("enum")]
    return f"{_summary(tool)} {', '.join(options[:3]).capitalize()}".strip()
