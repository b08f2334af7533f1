"""Audio that travels inside events, as a session's transport."""

from collections.abc import Callable

from antiphon.audio import g711
from antiphon.audio.resampling import Resampler
from antiphon.ports.transport import TransportInfo, Uplink
from antiphon.transports.realtime.configuration import Audio, Codec
from antiphon.transports.realtime.responses import Responses
from antiphon.transports.realtime.wire import ProtocolError, Wire

RATE = 24_000
BYTES_PER_S = 2 * RATE
_G711_RATE = 8000
# A stock client cannot be told to drop audio without ending the answer, so a pause is only a stop in sending.
# More lead than this talks over the user for longer; less leaves gaps on an uneven network.
STOCK_LEAD_MS = 160

_DECODERS: dict[Codec, Callable[[bytes], bytes]] = {"audio/pcmu": g711.ulaw_decode, "audio/pcma": g711.alaw_decode}
_ENCODERS: dict[Codec, Callable[[bytes], bytes]] = {"audio/pcmu": g711.ulaw_encode, "audio/pcma": g711.alaw_encode}


class EventAudio:
    """The session always works at 24 kHz, because a client can change its formats after the session has opened."""

    def __init__(self, wire: Wire, responses: Responses, *, reports_playback: bool) -> None:
        self._wire = wire
        self._responses = responses
        self.info = (
            TransportInfo("websocket", RATE, RATE, acknowledges=True, clears=True)
            if reports_playback
            else TransportInfo("websocket", RATE, RATE, False, False, lead_ms=STOCK_LEAD_MS)
        )
        self._uplink: Uplink | None = None
        self._input: Codec = "audio/pcm"
        self._decode: Callable[[bytes], bytes] | None = None
        self._encode: Callable[[bytes], bytes] | None = None
        self._widen = self._narrow = Resampler(RATE, RATE)

    def set_formats(self, audio: Audio) -> None:
        self._input = audio.input.format.type
        decode, encode = _DECODERS.get(self._input), _ENCODERS.get(audio.output.format.type)
        if decode is not self._decode:
            self._decode, self._widen = decode, Resampler(_G711_RATE, RATE)
        if encode is not self._encode:
            self._encode, self._narrow = encode, Resampler(RATE, _G711_RATE)

    def pieces(self, audio: bytes) -> list[tuple[bytes, float]]:
        """Cut a client's audio into pieces of up to 100 ms, each with its length in seconds."""
        if not self._decode and len(audio) % 2:
            raise ProtocolError("invalid_value", "audio: PCM has two bytes a sample, but the count is odd.", "audio")
        per_s = _G711_RATE if self._decode else BYTES_PER_S
        step = per_s // 10
        return [(piece := audio[at : at + step], len(piece) / per_s) for at in range(0, len(audio) or 1, step)]

    def silence(self) -> bytes:
        """Half a second of it, in the client's format."""
        return _ENCODERS[self._input](bytes(_G711_RATE)) if self._decode else bytes(RATE)

    def hear(self, piece: bytes) -> None:
        if self._uplink and piece:
            self._uplink.hear(self._widen.push(self._decode(piece)) if self._decode else piece)

    def played(self, response_id: str, audio_ms: int) -> None:
        if not self.info.acknowledges:
            raise ProtocolError("extension_not_enabled", "Connect with ?extensions=playback to acknowledge playback.")
        if self._uplink:
            self._uplink.played(response_id, audio_ms)

    async def start(self, uplink: Uplink) -> None:
        self._uplink = uplink

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        audio = self._encode(self._narrow.push(pcm)) if self._encode else pcm
        self._responses.add_audio(response_id, audio, end_ms if self.info.acknowledges else None)

    def clear(self) -> None:
        self._narrow.flush()
        if self.info.clears:
            self._wire.send_once("antiphon.clear")

    async def close(self) -> None:
        """The link stays open for the session's last events."""
        self._uplink = None
