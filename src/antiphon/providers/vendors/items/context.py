"""The vendor's copy of the conversation on a wire of items, and keeping it to what was heard."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from antiphon.core.context import ContextItem, Message, ToolExchange
from antiphon.ports.provider import Heard, ResponseRequest, SessionInfo, ToolCall
from antiphon.providers.network.frames import Json
from antiphon.providers.vendors.items.user_turns import UserItems
from antiphon.providers.vendors.shared.connection import MAX_OUTPUTS, Opening, Response, new_id, remember
from antiphon.providers.vendors.shared.wording import system_note

_MAX_ID = 32


@dataclass(slots=True)
class OutputItem:
    call_id: str = ""  # empty for a message
    audio_bytes: int = 0


@dataclass(slots=True, eq=False)
class ItemResponse(Response):
    wire_id: str = ""
    event_id: str = ""  # of the request on the wire
    cue_id: str = ""  # of the item that prompts it, while that is in the context
    refusals: int = 0
    cancel_sent: bool = False
    text_source: str = ""  # the one kind of event that its text is taken from
    items: dict[str, OutputItem] = field(default_factory=dict)
    held_calls: dict[str, Json] = field(default_factory=dict)  # whose arguments have ended, perhaps cut short
    calls_reported: int = 0
    heard: Heard | None = None

    def item(self, item_id: str) -> OutputItem:
        if len(self.items) > MAX_OUTPUTS:
            raise ValueError("endless output")
        return self.items.setdefault(item_id, OutputItem())

    @property
    def aside(self) -> bool:
        """Asked for outside the conversation, where the wire has such a place."""
        return self.request is not None and (self.request.private or self.request.say is not None)


class ContextItems(UserItems[ItemResponse]):
    _response_type = ItemResponse
    assistant_text: ClassVar[str] = "output_text"
    output_rate = 24_000

    def __init__(self, opening: Opening, info: SessionInfo) -> None:
        super().__init__(opening, info)
        self._calls: dict[str, bool] = {}  # those reported, and whether each waits in the vendor's context
        self._results: dict[str, str] = {}
        self._announced: dict[str, None] = {}  # items that the vendor says have joined the conversation

    def add_message(self, message: Message) -> None:
        self._add_text(message)

    def replay(self, context: Sequence[ContextItem]) -> None:
        for item in context:
            if isinstance(item, Message):
                self._add_text(item)
            else:
                self._add_exchange(item)

    def send_tool_result(self, call: ToolCall, output: str) -> None:
        if self._calls.get(call.call_id):
            self._add_output(call.call_id, output)
        elif self._results.get(call.call_id) != output:
            self._add_exchange(ToolExchange(call.call_id, call.name, call.arguments, output))

    def _add_text(self, message: Message, **place: str) -> None:
        if message.text:
            kind = self.assistant_text if message.role == "assistant" else "input_text"
            item = {"type": "message", "role": message.role, "content": [{"type": kind, "text": message.text}]}
            self._tell("conversation.item.create", item=item, **place)

    def _cue_for(self, request: ResponseRequest) -> str:
        """What to say in the user's place before this request, for a vendor that answers only the conversation."""
        return ""

    def _add_cue(self, response: ItemResponse) -> None:
        if response.request and (note := self._cue_for(response.request)):
            response.cue_id, content = new_id("cue"), [{"type": "input_text", "text": system_note(note)}]
            item = {"id": response.cue_id, "type": "message", "role": "user", "content": content}
            self._tell("conversation.item.create", item=item)

    def _withdraw_cue(self, response: ItemResponse) -> None:
        """Left in, it would steer later replies."""
        if response.cue_id:
            self._delete(response.cue_id)
            response.cue_id = ""

    def _add_exchange(self, exchange: ToolExchange) -> None:
        """An output needs its call in this conversation. Another provider's id may be too long, or used twice."""
        usable = 0 < len(exchange.call_id) <= _MAX_ID and exchange.call_id not in self._calls
        call_id = exchange.call_id if usable else new_id("call")
        call = {"type": "function_call", "call_id": call_id, "name": exchange.name, "arguments": exchange.arguments}
        self._tell("conversation.item.create", item=call)
        self._add_output(call_id, exchange.output)
        remember(self._results, exchange.call_id, exchange.output)

    def _add_output(self, call_id: str, output: str) -> None:
        remember(self._calls, call_id, False)
        remember(self._results, call_id, output)
        item = {"type": "function_call_output", "call_id": call_id, "output": output}
        self._tell("conversation.item.create", item=item)

    def _keep_only(self, heard: Heard, response: ItemResponse) -> None:
        """Called once the response has ended, when its items are all known."""
        messages: dict[str, OutputItem] = {}
        for item_id, item in response.items.items():
            if response.aside and item_id not in self._announced:
                continue
            if not item.call_id:
                messages[item_id] = item
            elif item.call_id not in self._calls:
                self._delete(item_id)  # never reported, so it would never be answered
        if response.aside:
            for item_id in messages:
                self._delete(item_id)
        elif heard.whole and response.status == "completed":
            return
        elif self.info.features.truncate and heard.audio_ms and any(item.audio_bytes for item in messages.values()):
            self._truncate(messages, heard.audio_ms, complete=response.status == "completed")
        elif messages:
            self._add_text(Message("assistant", heard.text), previous_item_id=next(iter(messages)))
            for item_id in messages:
                self._delete(item_id)

    def _truncate(self, messages: dict[str, OutputItem], heard_ms: int, *, complete: bool) -> None:
        for position, (item_id, item) in enumerate(messages.items(), 1):
            length_ms = item.audio_bytes * 500 // self.output_rate
            # The last item of an unfinished response has words that were never voiced.
            unfinished = position == len(messages) and not complete
            if min(heard_ms, length_ms) <= 0:
                self._delete(item_id)
            elif heard_ms < length_ms or unfinished:
                end_ms = min(heard_ms, length_ms)
                self._tell("conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=end_ms)
            heard_ms -= length_ms
