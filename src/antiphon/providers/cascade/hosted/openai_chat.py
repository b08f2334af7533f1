"""A language model on any server with OpenAI's chat completions."""

import asyncio
import re
import uuid
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass

import orjson

from antiphon.core.context import Message
from antiphon.ports.models import Prompt, ToolRequest
from antiphon.ports.provider import Usage
from antiphon.providers.cascade.hosted.http import HttpPart, Pool, json_body
from antiphon.providers.cascade.hosted.settings import OpenAIChat
from antiphon.providers.network.failures import describe, kind_of
from antiphon.providers.network.frames import Json, count_of

# The framing round each token is many times its size, so this is a few tens of thousands of tokens.
MAX_STREAM_BYTES, MAX_STREAM_LINES = 8 << 20, 100_000
MAX_CALLS = 64  # in one reply
_BROKEN_OFF = (None, "abort", "error")  # the last two are vLLM's
_CUT_SHORT = ("length", "content_filter")  # so the arguments of a call may be, too
# On this route, these refuse tools unless told not to reason. That also brings their first word sooner.
_REASONS_UNLESS_TOLD = re.compile(r"gpt-(5\.[1-9]|6-luna|6-sol)")


@dataclass(slots=True)
class _Call:
    id: str
    name: str = ""
    arguments: str = ""


class _WithoutThinking:
    """Some servers leave a reasoning model's thoughts in the reply. Each tag is one token, so it comes whole."""

    def __init__(self) -> None:
        self._thinking = False

    def __call__(self, delta: str) -> str:
        if delta.lstrip().startswith("<think>"):
            self._thinking = True
        if self._thinking:
            _, closed, delta = delta.partition("</think>")
            self._thinking = not closed
        return delta


class OpenAIModel(HttpPart):
    def __init__(self, settings: OpenAIChat, pool: Pool) -> None:
        super().__init__(pool, settings, "chat/completions")
        self._settings = settings

    def prime(self, prompt: Prompt) -> None:
        self._pool.freshen()

    async def reply(self, prompt: Prompt) -> AsyncGenerator[str | ToolRequest | Usage, None]:
        calls: dict[object, _Call] = {}
        aloud = _WithoutThinking()
        finish: str | None = None
        usage: Json = {}
        lines = 0
        async with self._post(json_body(self._request(prompt))) as response:
            async for line in response.content:
                lines += 1
                if (
                    lines > MAX_STREAM_LINES
                    or response.content.total_bytes > MAX_STREAM_BYTES
                    or len(calls) > MAX_CALLS
                ):
                    raise self._failures.malformed()
                field, _, data = line.partition(b":")
                if field not in (b"data", b"error"):  # the second is from older builds of llama.cpp
                    continue
                if (data := data.strip()) == b"[DONE]":
                    finish = finish or "stop"
                    if not response.content.is_eof():  # Only a response read to its end frees its connection for reuse.
                        with suppress(TimeoutError):
                            await asyncio.wait_for(response.content.wait_eof(), 0.05)
                    break
                event = orjson.loads(data)
                groq = event.get("x_groq") or event
                if fault := event if field == b"error" else event.get("error") or groq.get("error"):
                    # Its text is left out, as it may hold what the model wrote.
                    raise self._failures.error("failed in mid-reply", code=kind_of(describe(fault), "provider"))
                usage = event.get("usage") or groq.get("usage") or usage
                for choice in (event.get("choices") or ())[:1]:
                    delta = choice.get("delta") or {}
                    finish = choice.get("finish_reason") or finish
                    for fragment in delta.get("tool_calls") or ():
                        _gather(calls, fragment)
                    yield aloud(delta.get("content") or "")  # An empty one still shows that the model is at work.
        if finish in _BROKEN_OFF:
            raise self._failures.error("did not stream a whole reply. Check its address and the server")
        if finish not in _CUT_SHORT:
            for call in calls.values():
                yield ToolRequest(call.id, call.name, call.arguments or "{}")
        if usage:
            yield Usage(count_of(usage, "prompt_tokens"), count_of(usage, "completion_tokens"))

    def _request(self, prompt: Prompt) -> Json:
        request = {
            **({"reasoning_effort": "none"} if _REASONS_UNLESS_TOLD.match(self._settings.model) else {}),
            "stream_options": {"include_usage": True},
            **self._settings.options,
            "model": self._settings.model,
            "messages": _messages(prompt),
            "stream": True,
        }
        if prompt.tools:
            request["tools"] = [
                {
                    "type": "function",
                    "function": {"name": tool.name, "description": tool.description, "parameters": {**tool.parameters}},
                }
                for tool in prompt.tools
            ]
        return request


def _gather(calls: dict[object, _Call], fragment: Json) -> None:
    key = fragment.get("index", fragment.get("id"))  # Some servers send each call whole, with no index.
    if (
        key in calls
        and fragment.get("id")
        and fragment["id"] != calls[key].id
        and (fragment.get("function") or {}).get("name")
    ):
        calls[object()] = calls.pop(key)  # Others give every call the index 0.
    if key not in calls:
        calls[key] = _Call(fragment.get("id") or f"call_{uuid.uuid4().hex[:24]}")
    function = fragment.get("function") or {}
    calls[key].name = function.get("name") or calls[key].name
    calls[key].arguments += function.get("arguments") or ""


def _messages(prompt: Prompt) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []
    for item in prompt.context:
        if isinstance(item, Message):
            messages.append({"role": item.role, "content": item.text})
            continue
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": None})
        function = {"name": item.name, "arguments": _as_object(item.arguments)}
        messages[-1]["tool_calls"] = [{"id": item.call_id, "type": "function", "function": function}]
        messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.output})
    return messages


def _as_object(arguments: str) -> str:
    """Ollama parses the calls in the history, so one that a model garbled would fail every later request."""
    try:
        return arguments if isinstance(orjson.loads(arguments), dict) else "{}"
    except orjson.JSONDecodeError:
        return "{}"
