"""A language model on any server with OpenAI's chat completions."""

import asyncio
import uuid
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.ports.models import Prompt, ToolRequest
from antiphon.ports.provider import Usage
from antiphon.providers.cascade.hosted.http import MAX_BODY, HttpPart, Pool, json_body
from antiphon.providers.cascade.hosted.refusals import refusal
from antiphon.providers.cascade.hosted.settings import OpenAIChat

# The framing round each token is many times its size, so this is a few tens of thousands of tokens.
MAX_STREAM = 8 * MAX_BODY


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
        usage: dict[str, Any] = {}
        async with self._post(json_body(self._request(prompt))) as response:
            async for line in response.content:
                if response.content.total_bytes > MAX_STREAM:
                    break
                if not line.startswith(b"data:"):
                    continue
                if (data := line[5:].strip()) == b"[DONE]":
                    finish = finish or "stop"
                    if not response.content.is_eof():  # Only a response read to its end frees its connection for reuse.
                        with suppress(TimeoutError):
                            await asyncio.wait_for(response.content.wait_eof(), 0.05)
                    break
                event = orjson.loads(data)
                if event.get("error"):
                    raise refusal(self._settings, 500, data)
                usage = event.get("usage") or usage
                for choice in (event.get("choices") or ())[:1]:
                    delta = choice.get("delta") or {}
                    finish = choice.get("finish_reason") or finish
                    for fragment in delta.get("tool_calls") or ():
                        _gather(calls, fragment)
                    yield aloud(delta.get("content") or "")  # An empty one still shows that the model is at work.
        if not finish:
            message = f"{self._settings.server} did not stream a whole reply. Check base_url and the server."
            raise ProviderError(message, retryable=True, code="protocol")
        if finish not in ("length", "content_filter"):  # after those, arguments may be cut short
            for call in calls.values():
                yield ToolRequest(call.id, call.name, call.arguments or "{}")
        if usage:
            yield Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        request = {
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


def _gather(calls: dict[object, _Call], fragment: dict[str, Any]) -> None:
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


def _messages(prompt: Prompt) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []
    for item in prompt.context:
        if isinstance(item, Message):
            messages.append({"role": item.role, "content": item.text})
            continue
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": None})
        function = {"name": item.name, "arguments": item.arguments}
        messages[-1]["tool_calls"] = [{"id": item.call_id, "type": "function", "function": function}]
        messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.output})
    return messages
