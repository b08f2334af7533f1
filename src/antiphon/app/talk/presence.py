"""Keeps a session's listener true to the hardware. With no speaker, an answer must wait rather than count as heard."""

import asyncio

from antiphon.ports.transport import Transport
from antiphon.runtime.session import Session
from antiphon.transports.callback import CallbackTransport
from antiphon.transports.device.sound_card import SoundCard
from antiphon.transports.device.transport import DeviceTransport


class Presence:
    """While there is no device, whoever has a typed request open stands in for the listener."""

    def __init__(self, card: SoundCard) -> None:
        self._card = card
        self._has_reader = False
        self._changed = asyncio.Event()

    def set_reader(self, present: bool) -> None:
        self._has_reader = present
        self._changed.set()

    def device_changed(self) -> None:
        self._changed.set()

    async def follow(self, session: Session, device: DeviceTransport) -> None:
        """Until cancelled, or until the session has ended."""
        info = device.info
        reader = CallbackTransport(lambda pcm: None, input_rate=info.input_rate, output_rate=info.output_rate)
        attached: Transport | None = device
        while not session.ended:
            self._changed.clear()
            wanted = device if self._card.devices else reader if self._has_reader else None
            if wanted is not attached:
                if attached is reader:
                    reader.clear()
                    await reader.close()
                if wanted:
                    await session.attach(wanted)
                else:
                    session.detach()
                attached = wanted
            await self._changed.wait()
