"""Tells Speko how long a session has run. It is only a hint, as billing is reconciled with the upstream."""

import asyncio
import time
from contextlib import suppress

from yarl import URL

from antiphon.providers.network.addresses import is_private_channel
from antiphon.providers.network.client import Closed, Network, Refused, Target
from antiphon.providers.network.frames import Json
from antiphon.providers.vendors.speko.lease import Lease

_POST_LIMIT_S = 2.0
_SHORTEST_INTERVAL_S = 1.0


async def report_usage(network: Network, lease: Lease, ended: asyncio.Event) -> None:
    """Runs beside the session and a moment longer, so that closing never waits for it."""
    try:
        url = URL(lease.telemetry.endpoint)
    except ValueError:
        return
    if not is_private_channel(url, "https", "http"):
        return
    target = Target(url, {"Authorization": f"Bearer {lease.telemetry.token.get_secret_value()}"})
    loop = asyncio.get_running_loop()
    began, count, last = loop.time(), 0, False
    while not last:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(_SHORTEST_INTERVAL_S, lease.telemetry.flush_interval_ms / 1000)):
                await ended.wait()
        count, last = count + 1, ended.is_set()
        used_s = min(loop.time() - began, lease.reservation.authorized_duration_seconds)
        data = {"unit": "duration_seconds", "quantity_millis": round(used_s * 1000)}
        events = [_event(lease, "usage.reported", f":{count}") | {"data": data}]
        if last:
            events.append(_event(lease, "session.closed"))
        with suppress(Refused, Closed, TimeoutError, ValueError):
            async with asyncio.timeout(_POST_LIMIT_S):
                await network.post(target, {"events": events})


def _event(lease: Lease, kind: str, suffix: str = "") -> Json:
    return {
        "type": kind,
        "event_id": f"{lease.attempt_id}:{kind}{suffix}",
        "session_id": lease.session_id,
        "attempt_id": lease.attempt_id,
        "created_at_ms": round(time.time() * 1000),
    }
