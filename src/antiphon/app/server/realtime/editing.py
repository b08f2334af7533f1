"""The client's changes to the conversation. Of all that it can add, only the user's words can approve anything."""

from antiphon.app.server.realtime.client_tools import ClientTools
from antiphon.app.server.realtime.replies import Replies
from antiphon.app.server.realtime.user_turns import UserTurns
from antiphon.core.context import Message
from antiphon.runtime.session import MAX_TEXT_CHARS, Session
from antiphon.transports.realtime.client_events import CallItem, MessageItem, OutputItem
from antiphon.transports.realtime.items import Item, Items, new_item
from antiphon.transports.realtime.wire import ProtocolError, Wire, new_id

MAX_ADDED_CHARS = 2_000_000


class Editing:
    def __init__(
        self, session: Session, wire: Wire, items: Items, turns: UserTurns, replies: Replies, tools: ClientTools
    ) -> None:
        self._session = session
        self._wire = wire
        self._items = items
        self._turns = turns
        self._replies = replies
        self._tools = tools
        self._added_chars = 0

    def create(self, item: MessageItem | CallItem | OutputItem) -> None:
        item_id = item.id or new_id("item")
        if item_id in self._items:
            raise ProtocolError("item_create_duplicate_item_id", "An item already has that id.", "item.id")
        fields = item.model_dump(exclude={"id", "type"})
        size = len(str(fields))
        if self._added_chars + size > MAX_ADDED_CHARS:
            raise ProtocolError("conversation_too_large", f"A client may add {MAX_ADDED_CHARS} characters to a call.")
        self._added_chars += size
        self._turns.let_go()
        if isinstance(item, MessageItem):
            self._add_message(item_id, item)
            kind = "output_text" if item.role == "assistant" else "input_text"
            fields["content"] = [{"type": kind, "text": part.text} for part in item.content]
        elif isinstance(item, OutputItem):
            self._add_output(item_id, item)
        self._items.add(new_item(item_id, item.type, **fields))

    def retrieve(self, item_id: str) -> None:
        item = self._items.get(item_id)
        if _is_speech(item) and item["content"]:
            heard = next((entry.item for entry in reversed(self._session.history) if entry.id == item_id), None)
            item["content"][0]["transcript"] = heard.text if isinstance(heard, Message) else ""
        self._wire.send("conversation.item.retrieved", item=item)

    def delete(self, item_id: str) -> None:
        self._turns.let_go()
        if self._items.get(item_id)["type"] == "message" or item_id in self._items.entry_ids:
            self._session.delete_entry(self._items.entry_ids.get(item_id, item_id))
        self._items.forget(item_id)
        self._wire.send("conversation.item.deleted", item_id=item_id)

    def truncate(self, item_id: str, audio_ms: int) -> None:
        if not _is_speech(self._items.get(item_id)):
            raise ProtocolError("invalid_value", "Only the assistant's audio can be truncated.", "item_id")
        self._session.truncate(item_id, audio_ms)
        self._wire.send("conversation.item.truncated", item_id=item_id, content_index=0, audio_end_ms=audio_ms)

    def _add_message(self, item_id: str, item: MessageItem) -> None:
        if not item.text.strip() or len(item.text) > MAX_TEXT_CHARS:
            raise ProtocolError("invalid_value", f"A message needs 1 to {MAX_TEXT_CHARS} characters.", "item.content")
        if item.role == "user":
            self._turns.type(item_id, item.text)
        else:
            self._items.entry_ids[item_id] = self._session.add_message(Message(item.role, item.text))

    def _add_output(self, item_id: str, item: OutputItem) -> None:
        if self._tools.answer(item.call_id, item.output):
            self._replies.continuing = True
            return
        call = self._items.find_call(item.call_id)
        if call is None:
            raise ProtocolError("invalid_tool_call_id", "The conversation has no call with that id.", "item.call_id")
        # Restored history, or a result that came too late. It gets no more authority than the user's own words.
        note = f"[The client ran {call['name']}({call['arguments']}), which returned: {item.output}]"
        self._items.entry_ids[item_id] = self._session.add_message(Message("user", note[:MAX_TEXT_CHARS]))


def _is_speech(item: Item) -> bool:
    return item.get("role") == "assistant" and all(part["type"] == "output_audio" for part in item["content"])
