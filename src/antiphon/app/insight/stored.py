"""Reports on the calls in a store. They are worked out off the event loop."""

import asyncio
from collections.abc import Iterable

from antiphon.app.insight.report import CallReport, Summary, Tally, report_call
from antiphon.store import SqlStore, archive


async def read_report(store: SqlStore, session: archive.Summary) -> CallReport:
    return await asyncio.to_thread(report_call, await store.read_events(session.id))


async def summarise(store: SqlStore, sessions: Iterable[archive.Summary]) -> Summary:
    tally = Tally()
    for session in sessions:
        await asyncio.to_thread(tally.add_call, await store.read_events(session.id))
    return await asyncio.to_thread(tally.summary)
