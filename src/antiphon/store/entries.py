"""A transcript's entries as rows."""

from typing import Any

from antiphon.core.context import Entry, Message, ToolExchange


def entry_values(entry: Entry) -> dict[str, Any]:
    item = entry.item
    content: dict[str, Any]
    if isinstance(item, Message):
        content = {"role": item.role, "text": item.text, "call_id": None, "tool": None, "arguments": None}
    else:
        content = {"role": "tool", "text": item.output, "call_id": item.call_id, "tool": item.name}
        content["arguments"] = item.arguments
    return content | {
        name: getattr(entry, name) for name in ("id", "started_ms", "ended_ms", "interrupted", "estimated")
    }


def entry_from(row: Any) -> Entry:
    item = (
        ToolExchange(row.call_id, row.tool, row.arguments, row.text)
        if row.role == "tool"
        else Message(row.role, row.text)
    )
    return Entry(row.id, item, row.started_ms, row.ended_ms, row.interrupted, row.estimated)
