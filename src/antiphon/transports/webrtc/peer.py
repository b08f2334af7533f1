"""One WebRTC connection, from the client's offer to its close."""

import asyncio
import re

from aiortc import RTCConfiguration, RTCPeerConnection, RTCRtpSender, RTCSessionDescription
from aiortc.sdp import SessionDescription

from antiphon.errors import AntiphonError, ConfigError
from antiphon.transports.webrtc.channel import ChannelLink
from antiphon.transports.webrtc.internals import bind_to, tap
from antiphon.transports.webrtc.media import Media

MAX_OFFER_CHARS = 2**15
IN_FLIGHT_S = 0.4  # audio that has left is still in the network and the listener's buffer for up to this long
_LAST_EVENTS_S = 0.1
_CANDIDATES = ("a=candidate:", "a=end-of-candidates")
_INVALID = "The offer is not valid SDP. Send what createOffer() gave, unchanged."


class OfferError(AntiphonError):
    """The offer cannot be answered."""


class Peer:
    def __init__(self) -> None:
        self.media = Media()
        self.link = ChannelLink()
        self.connected = asyncio.Event()
        # With no list at all, aiortc would ask a public STUN server.
        self._connection = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self._connection.on("datachannel", self.link.adopt)
        self._connection.on("connectionstatechange", self._on_state)

    @property
    def failed(self) -> bool:
        return self._connection.connectionState == "failed"

    async def answer(self, offer: str, address: str, public_address: str | None = None) -> str:
        """Listen on a UDP port of `address`, and return the SDP that says so."""
        connection = self._connection
        audio = connection.addTransceiver(self.media.track, "sendrecv")
        codecs = RTCRtpSender.getCapabilities("audio").codecs
        audio.setCodecPreferences([codec for codec in codecs if codec.mimeType == "audio/opus"])
        tap(audio.receiver, self.media.receive)
        try:
            await connection.setRemoteDescription(RTCSessionDescription(_screen(offer), "offer"))
            bind_to(connection, address)
            await connection.setLocalDescription(await connection.createAnswer())
        except OfferError:
            raise
        except Exception:  # aiortc's parser raises whatever it trips over
            raise OfferError(_INVALID) from None
        self.link.expected = connection.sctp is not None
        answer = connection.localDescription.sdp
        if "a=candidate:" not in answer:
            raise ConfigError(f"Cannot receive audio on {address}. Set [webrtc] address to one of this machine's.")
        return re.sub(rf"(?<= ){re.escape(address)}(?=\s)", public_address, answer) if public_address else answer

    async def close(self) -> None:
        try:
            if self._connection.connectionState == "connected":
                left_s = self.media.track.spoke_at + IN_FLIGHT_S - asyncio.get_running_loop().time()
                await asyncio.sleep(max(_LAST_EVENTS_S, left_s))
        finally:
            await self.media.close()
            await self._connection.close()

    def _on_state(self) -> None:
        if self._connection.connectionState == "connected":
            self.connected.set()
        elif self._connection.connectionState in ("failed", "closed"):
            self.link.closed.set()


def _screen(offer: str) -> str:
    """Check the offer's outline, and drop its candidates.

    The client's own connectivity checks tell us where it is. So no offer can make us send packets to a third party.
    """
    if len(offer) > MAX_OFFER_CHARS:
        raise OfferError(f"The offer is over {MAX_OFFER_CHARS} characters. Offer one audio track and a data channel.")
    lines = [line.strip() for line in offer.splitlines()]
    kinds = sorted(line[2:].partition(" ")[0] for line in lines if line.startswith("m="))
    if kinds not in (["audio"], ["application", "audio"]):
        raise OfferError("The offer must be SDP with one audio track, at most one data section and no video.")
    if not re.search(r"^a=rtpmap:\d+ opus/48000", offer, re.IGNORECASE | re.MULTILINE):
        raise OfferError("The offer has no Opus, which is the only codec supported. Offer it.")
    offer = "".join(f"{line}\r\n" for line in lines if line and not line.startswith(_CANDIDATES))
    description = SessionDescription.parse(offer)
    mids = {section.rtp.muxId for section in description.media}
    if any(not mids.issuperset(group.items) for group in description.group):  # aiortc could not close after this
        raise OfferError(_INVALID)
    return offer
