"""Dressing what the agent says and calls as the protocol's responses.

The two do not match one to one. A client's request opens a response at once, though nothing may ever be said in it,
and a turn that only runs the server's tools shows nothing. So a response takes whatever content comes next.
An assistant's item has the id that the session gave to its turn.
"""

import binascii
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from antiphon.transports.realtime.items import Item, Items, new_item
from antiphon.transports.realtime.wire import Wire, new_id

Ending = Literal["completed", "turn_detected", "client_cancelled", "failed"]


@dataclass(eq=False)
class Response:
    text_only: bool
    metadata: Mapping[str, str] | None = None
    aside: bool = False  # out of band
    request_id: str | None = None  # the session's, where the client's request became one
    id: str = field(default_factory=lambda: new_id("resp"))
    output: list[Item] = field(default_factory=list)
    cancelled: bool = False


@dataclass(eq=False)
class _Message:
    response: Response
    item: Item
    place: dict[str, Any]
    listed: bool  # in the conversation


class Responses:
    def __init__(self, wire: Wire, items: Items) -> None:
        self.text_only = False
        self.current: Response | None = None  # the conversation has one at a time
        self.next: Response | None = None
        self.asides: list[Response] = []
        self.usage: Counter[str] = Counter()  # since the last response ended
        self._wire = wire
        self._items = items
        self._conversation_id = new_id("conv")
        self._turns: dict[str, tuple[str | None, bool]] = {}  # live ones: their request, and whether private
        self._withdrawn: deque[str | None] = deque(maxlen=64)  # requests whose aside has ended
        self._messages: dict[str, _Message] = {}

    @property
    def speaking(self) -> bool:
        return any(not message.response.text_only for message in self._messages.values())

    def open(self, response: Response) -> Response:
        if response.aside:
            self.asides.append(response)
        elif self.current:
            self.next = response
            return response
        else:
            self.current = response
        self._wire.send("response.created", response=self._describe(response, "in_progress"))
        return response

    def close(self, response: Response, ending: Ending) -> None:
        if response is self.next:
            self.next = None
            self._wire.send("response.created", response=self._describe(response, "in_progress"))
        status = ending if ending in ("completed", "failed") else "cancelled"
        details = {"type": status} | ({"reason": ending} if status == "cancelled" else {})
        tokens = {name: self.usage.pop(name, 0) for name in ("input_tokens", "output_tokens")}
        usage = tokens | {"total_tokens": sum(tokens.values())}
        described = self._describe(response, status) | {"status_details": details, "usage": usage}
        self._wire.send("response.done", response=described)
        if response.aside:
            self.asides.remove(response)
            self._withdrawn.append(response.request_id)
        elif response is self.current:
            waiting, self.current, self.next = self.next, None, None
            if waiting:
                self.open(waiting)

    def begin_turn(self, turn_id: str, request_id: str | None, *, private: bool) -> None:
        self._turns[turn_id] = request_id, private

    def add_text(self, turn_id: str, text: str) -> None:
        if message := self._message(turn_id):
            kind = "response.output_text" if message.response.text_only else "response.output_audio_transcript"
            self._wire.send(f"{kind}.delta", **message.place, delta=text)

    def add_audio(self, turn_id: str, audio: bytes, end_ms: int | None) -> None:
        message = self._message(turn_id)
        if message and not message.response.text_only:
            delta = binascii.b2a_base64(audio, newline=False).decode()
            position = {} if end_ms is None else {"end_ms": end_ms}
            self._wire.send_once("response.output_audio.delta", **message.place, **position, delta=delta)

    def report_playout(self, turn_id: str, change: str) -> None:
        if message := self._message(turn_id):
            self._wire.send(f"output_audio_buffer.{change}", response_id=message.response.id)

    def end_turn(self, turn_id: str, heard_text: str, ending: Ending) -> None:
        self._turns.pop(turn_id, None)
        if not (message := self._messages.pop(turn_id, None)):
            return
        response, item, place = message.response, message.item, message.place
        if response.text_only:
            item["content"] = [{"type": "output_text", "text": heard_text}]
            self._wire.send("response.output_text.done", **place, text=heard_text)
        else:
            item["content"] = [{"type": "output_audio", "transcript": heard_text}]
            self._wire.send("response.output_audio.done", **place)
            self._wire.send("response.output_audio_transcript.done", **place, transcript=heard_text)
        self._wire.send("response.content_part.done", **place, part=_part(response, heard_text))
        item["status"] = "completed" if ending == "completed" else "incomplete"
        self._finish_item(response, item, listed=message.listed)
        if not any(other.response is response for other in self._messages.values()):
            self.close(response, "client_cancelled" if response.cancelled and ending != "completed" else ending)

    def add_call(self, call_id: str, name: str, arguments: str) -> None:
        response = self.current or self.open(Response(self.text_only))
        # Clients run a call as soon as they see it completed, so it is first shown in progress.
        item = new_item(new_id("item"), "function_call", "in_progress", call_id=call_id, name=name, arguments="")
        place = self._add_item(response, item, listed=True) | {"call_id": call_id}
        self._wire.send("response.function_call_arguments.delta", **place, delta=arguments)
        self._wire.send("response.function_call_arguments.done", **place, name=name, arguments=arguments)
        item.update(status="completed", arguments=arguments)
        self._finish_item(response, item, listed=True)
        if all(each["status"] != "in_progress" for each in response.output):
            self.close(response, "completed")

    def _message(self, turn_id: str) -> _Message | None:
        if message := self._messages.get(turn_id):
            return message
        if turn_id not in self._turns:
            return None
        request_id, private = self._turns[turn_id]
        if request_id in self._withdrawn:
            return None
        aside = next((response for response in self.asides if response.request_id == request_id), None)
        response = aside or self.current or self.open(Response(self.text_only))
        item = new_item(turn_id, "message", "in_progress", role="assistant", content=[])
        place = self._add_item(response, item, listed=not private) | {"content_index": 0}
        self._wire.send("response.content_part.added", **place, part=_part(response, ""))
        message = self._messages[turn_id] = _Message(response, item, place, listed=not private)
        return message

    def _add_item(self, response: Response, item: Item, *, listed: bool) -> dict[str, Any]:
        place = {"response_id": response.id, "output_index": len(response.output)}
        response.output.append(item)
        self._wire.send("response.output_item.added", **place, item=item)
        if listed:
            self._items.add(item)
        return place | {"item_id": item["id"]}

    def _finish_item(self, response: Response, item: Item, *, listed: bool) -> None:
        index = response.output.index(item)
        self._wire.send("response.output_item.done", response_id=response.id, output_index=index, item=item)
        if listed:
            self._items.finish(item)

    def _describe(self, response: Response, status: str) -> dict[str, Any]:
        return {
            "id": response.id,
            "object": "realtime.response",
            "status": status,
            "conversation_id": None if response.aside else self._conversation_id,
            "output_modalities": ["text" if response.text_only else "audio"],
            "output": response.output,
            "metadata": response.metadata,
        }


def _part(response: Response, text: str) -> dict[str, str]:
    return {"type": "text", "text": text} if response.text_only else {"type": "audio", "transcript": text}
