"""A call that lives inside the user's own program."""

import logging
from collections.abc import Callable

from antiphon.ports.transport import Channel, TransportInfo
from antiphon.transports.clocked import ClockedTransport

log = logging.getLogger(__name__)


class CallbackTransport(ClockedTransport):
    """Hands speech to `on_audio` in real time, and counts that as heard. With no callback, replies are text."""

    def __init__(
        self, on_audio: Callable[[bytes], None] | None = None, *, input_rate: int = 16_000, output_rate: int = 24_000
    ) -> None:
        channel: Channel = "device" if on_audio else "text"
        super().__init__(TransportInfo(channel, input_rate, output_rate, acknowledges=True, clears=True))
        self._on_audio = on_audio

    def _sound(self, pcm: bytes, silent_samples: int) -> None:
        if pcm and self._on_audio:
            try:
                self._on_audio(pcm)
            except Exception:
                log.exception("on_audio failed, so the call ends")
                self._on_audio = None
                self._reached.clear()
                self._loop.call_soon(self._uplink.hang_up, "error")

    def _listen(self, elapsed_s: float) -> None:
        """The program calls `Session.hear` itself."""
