"""The memory tools. Whose memory they use follows from the call's authentication and profile, never from arguments."""

from collections.abc import Callable
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Row, delete, func, or_, select

from antiphon.agent.context import ToolContext
from antiphon.agent.tools import Tool, tool
from antiphon.app.background.matching import best_matches, keywords, ranked
from antiphon.errors import ToolError
from antiphon.runtime.actions.secrecy import Scrubber
from antiphon.runtime.notifier import principal_of, private_principal
from antiphon.store import schema
from antiphon.store.database import Database
from antiphon.store.notifications import DAY_S
from antiphon.store.scratch import ScratchDatabase

MAX_MEMORIES, MAX_MEMORY_CHARS = 500, 500
_TOLD, _SEARCHED_LINES, _LINE_CHARS = 8, 500, 300

_MEMORY, _ENTRY, _SESSION = schema.memories.c, schema.entries.c, schema.sessions.c


def memory_tools(database: Callable[[], Database | ScratchDatabase]) -> list[Tool]:
    async def everything(ctx: ToolContext) -> list[Row[int, str]]:
        query = select(_MEMORY.serial, _MEMORY.text).where(_theirs(ctx)).order_by(_MEMORY.serial.desc())
        return await database().read(lambda connection: list(connection.execute(query)))

    @tool(confirm=False)
    async def remember(ctx: ToolContext, fact: str) -> str:
        """Remember a fact for later, or make a note."""
        fact, owner = " ".join(fact.split()), _owner(ctx)
        if not 0 < len(fact) <= MAX_MEMORY_CHARS:
            raise ToolError(f"A memory needs some words, and at most {MAX_MEMORY_CHARS} characters.")
        if Scrubber(ctx.secrets.values(), ctx.session.spoken_secrets).for_storage(fact) != fact:
            raise ToolError("I do not keep passwords, codes or card numbers.")
        expires_at = database().now + DAY_S if owner == private_principal(ctx.session_id) else None
        row = {"principal": owner, "session_id": ctx.session_id, "text": fact, "expires_at": expires_at}
        count = select(func.count()).where(_MEMORY.principal == owner)

        def save(connection: Connection) -> None:
            if connection.scalar(count.where(_MEMORY.text == fact)):
                return
            if (connection.scalar(count) or 0) >= MAX_MEMORIES:
                raise ToolError("My memory is full. Tell me something to forget first.")
            connection.execute(schema.memories.insert().values(row))

        await database().write(save)
        return "I will remember that."

    @tool(read_only=True)
    async def recall(ctx: ToolContext, about: str = "") -> str:
        """Recall what you were told to remember."""
        facts = [row.text for row in await everything(ctx)]
        # Words can miss what a reader would not, so the newest are better than nothing.
        found = [facts[at] for _, at in ranked(about, facts)] or facts
        return f"You told me: {_joined(found[:_TOLD])}." if found else "I have not been told to remember anything."

    @tool(confirm=False)
    async def forget(ctx: ToolContext, fact: str) -> str:
        """Forget a remembered fact."""
        rows = await everything(ctx)
        wanted = keywords(fact)
        found = [rows[at] for at in best_matches(fact, [row.text for row in rows])]
        found = [row for row in rows if keywords(row.text) == wanted][:1] or found
        # One word in common is no reason to lose another memory.
        if not found or 2 * len(wanted & keywords(found[0].text)) <= len(wanted):
            raise ToolError("I remember nothing like that.")
        if len(found) > 1:
            raise ToolError(f"Which one do you mean: {_joined([row.text for row in found[:_TOLD]])}?")
        statement = delete(schema.memories).where(_MEMORY.serial == found[0].serial)
        await database().write(lambda connection: connection.execute(statement))
        return f"I have forgotten this: {_joined([found[0].text])}. The conversation in which you said it is kept."

    @tool(read_only=True)
    async def search_history(ctx: ToolContext, topic: str) -> str:
        """Search our earlier conversations for a topic."""
        stems = sorted(keywords(topic))[:_TOLD]
        if _owner(ctx) != ctx.principal or not stems or not isinstance(database(), Database):
            return "I found nothing about that in earlier conversations."
        # SQLite ignores the case of Latin letters alone.
        forms = {form for stem in stems for form in (stem, stem.capitalize())}
        query = (
            select(_ENTRY.role, _ENTRY.text, _SESSION.started_at)
            .join(schema.sessions, _SESSION.id == _ENTRY.session_id)
            .where(_SESSION.principal == ctx.principal, _SESSION.id != ctx.session_id)
            .where(_ENTRY.role.in_(("user", "assistant")))
            .where(or_(*(_ENTRY.text.icontains(form, autoescape=True) for form in forms)))
            .order_by(_SESSION.started_at.desc(), _ENTRY.started_ms)
            .limit(_SEARCHED_LINES)
        )
        rows = await database().read(lambda connection: list(connection.execute(query)))
        found = [_quoted(rows[at]) for _, at in ranked(topic, [row.text for row in rows])[:_TOLD]]
        return " ".join(found) or "I found nothing about that in earlier conversations."

    return [remember, recall, forget, search_history]


async def purge_memories(database: Database | ScratchDatabase) -> None:
    statement = delete(schema.memories).where(_MEMORY.expires_at < database.now)
    await database.write(lambda connection: connection.execute(statement))


def _owner(ctx: ToolContext) -> str:
    scope = ctx.session.profile.memory
    if scope == "none":
        raise ToolError("I keep no memories on this call.")
    return principal_of(ctx.session) if scope == "principal" else private_principal(ctx.session_id)


def _theirs(ctx: ToolContext) -> ColumnElement[bool]:
    """What a caller said before being verified stays theirs for the rest of the call."""
    return _MEMORY.principal.in_({_owner(ctx), private_principal(ctx.session_id)})


def _joined(facts: list[str]) -> str:
    return "; ".join(fact.rstrip(".") for fact in facts)


def _quoted(row: Row[str, str, float]) -> str:
    day = datetime.fromtimestamp(row.started_at)
    return f"On {day.day} {day:%B} {'you' if row.role == 'user' else 'I'} said: {row.text[:_LINE_CHARS].rstrip('.')}."
