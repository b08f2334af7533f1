"""What a new session on the device is shown of the earlier ones."""

import time
import uuid
from collections.abc import Sequence

from sqlalchemy import func, select

from antiphon.agent.agent import Agent
from antiphon.agent.profiles import Profile
from antiphon.app.host import Host
from antiphon.app.talk import OWNER
from antiphon.core.context import ContextItem
from antiphon.ports.store import SessionRecord
from antiphon.store import SqlStore, schema
from antiphon.store.recent import recent_context

CLEARED = "context_cleared"

_SESSION = schema.sessions.c
_LAST_CLEARED = select(func.max(_SESSION.started_at)).where(_SESSION.principal == OWNER, _SESSION.end_reason == CLEARED)


async def earlier_turns(host: Host, agent: Agent) -> Sequence[ContextItem]:
    store, settings = host.store, host.config.device
    if not isinstance(store, SqlStore) or agent.profiles.get("default", Profile()).memory != "principal":
        return ()
    cleared_at = await store.database.read(lambda connection: connection.scalar(_LAST_CLEARED))
    since = max(cleared_at or 0, time.time() - settings.context_hours * 3600)
    return await recent_context(store, OWNER, "device", turns=settings.context_turns, since=since)


async def clear_context(host: Host) -> None:
    """An empty session marks the moment, so that a restart does not bring the earlier turns back."""
    record = SessionRecord(f"sess_{uuid.uuid4().hex}", OWNER, "device", host.agent.name, "", time.time())
    await host.store.log(record).close(CLEARED)
