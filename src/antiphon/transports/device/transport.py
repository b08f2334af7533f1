"""One call on the sound card."""

from antiphon.ports.transport import TransportInfo, Uplink
from antiphon.transports.device.hardware import RATE
from antiphon.transports.device.sound_card import SoundCard

MAX_HELD_S = 30  # of speech while the provider connects; past it, the oldest goes


class DeviceTransport:
    """It takes the microphone as soon as it is made, and holds what is said until its session has started."""

    def __init__(self, card: SoundCard, first_words: bytes = b"") -> None:
        self.info = TransportInfo("device", card.settings.input_rate, RATE, acknowledges=True, clears=True)
        self._card = card
        self._held = bytearray(first_words)
        self._uplink: Uplink | None = None
        card.on_audio, card.on_played, card.cleaning = self._hear, self._played, True

    async def start(self, uplink: Uplink) -> None:
        self._uplink = uplink
        held, self._held = bytes(self._held), bytearray()
        if held:
            uplink.hear(held)

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        self._card.playout.add(response_id, pcm, end_ms)

    def clear(self) -> None:
        self._card.clear()

    async def close(self) -> None:
        self._card.clear()
        self._uplink = None

    def _hear(self, pcm: bytes) -> None:
        if self._uplink:
            self._uplink.hear(pcm)
        else:
            self._held += pcm
            del self._held[: -2 * MAX_HELD_S * self.info.input_rate]

    def _played(self, response_id: str, audio_ms: int) -> None:
        if self._uplink:
            self._uplink.played(response_id, audio_ms)
