"""The two places where we reach inside aiortc, which is why its minor version is pinned."""

from collections.abc import Callable
from typing import Any

from aiortc import RTCPeerConnection, RTCRtpReceiver
from aiortc.rtp import RtpPacket


def bind_to(connection: RTCPeerConnection, address: str) -> None:
    """Call it before the local description is set. Left alone, aiortc listens on every interface but loopback."""
    transports = {transceiver.receiver.transport for transceiver in connection.getTransceivers()}
    for transport in transports | ({connection.sctp.transport} if connection.sctp else set()):
        _restrict(transport.transport.iceGatherer._connection, address)


def _restrict(ice: Any, address: str) -> None:
    gather = ice.get_component_candidates
    ice.get_component_candidates = lambda component, addresses: gather(component, [address])


def tap(receiver: RTCRtpReceiver, on_packet: Callable[[int, bytes, int], None]) -> None:
    """Take each packet's number, payload and timestamp as it arrives, in place of aiortc's jitter buffer.

    That buffer always holds back 80 ms. After a loss it stalls for 320 ms, and then leaves the lost time out.
    """

    class Tap:
        def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[object]]:
            on_packet(packet.sequence_number, packet.payload, packet.timestamp)
            return False, []

    vars(receiver)["_RTCRtpReceiver__jitter_buffer"] = Tap()
