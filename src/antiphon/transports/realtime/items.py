"""The conversation as the client knows it: a list of items."""

from typing import Any

from antiphon.transports.realtime.wire import ProtocolError, Wire

Item = dict[str, Any]
KEPT_ITEMS = 500  # older ones stay in the session's history, but the client can no longer name them


def new_item(item_id: str, kind: str, status: str = "completed", **fields: Any) -> Item:
    return {"id": item_id, "object": "realtime.item", "type": kind, "status": status, **fields}


def text_of(item: Item) -> str:
    return "\n".join(part.get("text") or part.get("transcript") or "" for part in item.get("content", ()))


class Items:
    def __init__(self, wire: Wire) -> None:
        self.entry_ids: dict[str, str] = {}  # the session's name for an item, where it has another
        self._wire = wire
        self._items: dict[str, Item] = {}

    def __contains__(self, item_id: str) -> bool:
        return item_id in self._items

    @property
    def last_id(self) -> str | None:
        return next(reversed(self._items), None)

    def get(self, item_id: str) -> Item:
        if item_id not in self._items:
            raise ProtocolError("item_not_found", "The conversation has no item with that id.", "item_id")
        return self._items[item_id]

    def find_call(self, call_id: str) -> Item | None:
        calls = (item for item in self._items.values() if item["type"] == "function_call")
        return next((item for item in calls if item["call_id"] == call_id), None)

    def add(self, item: Item) -> None:
        self._wire.send("conversation.item.added", item=item, previous_item_id=self.last_id)
        self._items[item["id"]] = item
        if len(self._items) > KEPT_ITEMS:
            self.forget(next(iter(self._items)))
        if item["status"] != "in_progress":
            self.finish(item)

    def finish(self, item: Item) -> None:
        self._wire.send("conversation.item.done", item=item)

    def forget(self, item_id: str) -> None:
        del self._items[item_id]
        self.entry_ids.pop(item_id, None)
