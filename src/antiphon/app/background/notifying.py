"""Posting a notification from outside a host."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError

from antiphon.app.config import Config, load_config, parse_config
from antiphon.errors import AntiphonError
from antiphon.store import open_store
from antiphon.store.notifications import Notification, NotificationQueue, Severity

ConfigSource = Config | Mapping[str, Any] | str | Path | None


class NotificationOptions(TypedDict, total=False):
    """`Notification` explains each."""

    principal: str
    severity: Severity
    key: str | None
    expires_in: float
    private: bool


def notification(text: str, options: Mapping[str, Any]) -> Notification:
    try:
        return Notification(text=text, **options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise AntiphonError(f"The notification's {fault['loc'][0]} is wrong: {fault['msg']}.") from None


async def notify(text: str, config: ConfigSource = None, **options: Unpack[NotificationOptions]) -> str:
    """Leave something to be said to a user, through the configured store. Returns its key."""
    wanted = notification(text, options)
    async with open_queue(config) as queue:
        return await queue.post(wanted)


@asynccontextmanager
async def open_queue(config: ConfigSource) -> AsyncIterator[NotificationQueue]:
    if not isinstance(config, Config):
        without = ("server", "telephony")
        config = parse_config(config) if isinstance(config, Mapping) else load_config(config, without=without)
    async with open_store(config.store.url) as store:
        yield NotificationQueue(store.database, config.voice_notifications.limit)
