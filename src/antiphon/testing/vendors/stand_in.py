"""One stand-in vendor: its credentials, its connections, its faults and what it saw."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from yarl import URL

from antiphon.core.context import ContextItem
from antiphon.ports.provider import Provider
from antiphon.providers.network.client import Refused, Target
from antiphon.providers.network.frames import Json
from antiphon.providers.registry import descriptors
from antiphon.providers.vendors.shared.connection import new_id
from antiphon.providers.vendors.shared.provider import VendorProvider
from antiphon.providers.vendors.speko.lease import ADAPTERS, ENDPOINTS
from antiphon.testing.vendors.dialects import LegacyPeer, OpenAIPeer, QwenPeer, XaiPeer
from antiphon.testing.vendors.gemini import GeminiPeer
from antiphon.testing.vendors.peer import Observed, Peer
from antiphon.testing.vendors.script import Script
from antiphon.testing.vendors.sockets import InMemory, on_loopback


@dataclass(frozen=True, slots=True)
class _Kind:
    peer: Callable[[Script, Observed], Peer]
    record: Json


_KINDS = {
    "openai": _Kind(OpenAIPeer, {"type": "openai"}),
    "openai-legacy": _Kind(LegacyPeer, {"type": "openai", "realtime_protocol": "legacy"}),
    "xai": _Kind(XaiPeer, {"type": "xai"}),
    "qwen": _Kind(QwenPeer, {"type": "qwen"}),
    "gemini": _Kind(GeminiPeer, {"type": "gemini"}),
    "gemini-vertex": _Kind(GeminiPeer, {"type": "gemini", "auth_mode": "vertex", "project_id": "p", "location": "eu"}),
    "speko-google": _Kind(GeminiPeer, {"type": "speko", "upstream_provider": "google", "model": "gemini-3.8-live"}),
    "speko-xai": _Kind(XaiPeer, {"type": "speko", "upstream_provider": "xai", "model": "grok-voice-latest"}),
}
KINDS = tuple(_KINDS)


class StandIn(Observed):
    key = "stand-in-key-4f9a1c"

    def __init__(self, kind: str, script: Script) -> None:
        super().__init__()
        self.kind, self.script = kind, script
        self.connections: list[Peer] = []
        self.targets: list[Target] = []  # every attempt to connect
        self.posts: list[tuple[Target, Json]] = []
        self.tokens: list[str] = []  # those that Speko has minted
        self.edit_lease: Callable[[Json], object] = lambda lease: None
        self._record = {**_KINDS[kind].record, "api_key": self.key}
        self._refusals: list[Refused] = []
        self._origin: URL | None = None

    @property
    def peer(self) -> Peer:
        """The newest connection."""
        return self.connections[-1]

    @property
    def context(self) -> list[ContextItem]:
        return self.peer.context

    def provider(self, name: str = "", **fields: object) -> Provider:
        """The real adapter, joined to this stand-in in memory."""
        record = self._record | fields
        descriptor = descriptors()[str(record.pop("type"))]
        provider = descriptor.create(name or self.kind, descriptor.settings(**record))
        assert isinstance(provider, VendorProvider)
        provider.network = InMemory(self)
        return provider

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[Json]:
        """Serve on loopback. Yields the provider record that reaches it."""
        async with on_loopback(self) as self._origin:
            minted = self._record["type"] == "speko"
            address = {"base_url": self._origin} if minted else {"endpoint": self._origin.with_scheme("ws")}
            try:
                yield self._record | {name: str(url) for name, url in address.items()}
            finally:
                self.drop()

    def drop(self, code: int = 1006, reason: str = "") -> None:
        for peer in self.connections:
            peer.close(code, reason)

    def refuse(self, attempts: int = 1, status: int = 503, body: str = "") -> None:
        """Refuse the next attempts to connect or to mint."""
        self._refusals += [Refused(status, body) for _ in range(attempts)]

    def go_away(self, in_s: float) -> None:
        """Close after this long, with a warning now if the wire has one."""
        self.peer.go_away(in_s)

    async def accept(self, target: Target) -> Peer:
        self.targets.append(target)
        await asyncio.sleep(self.script.connect_s)
        minted = self._record["type"] == "speko"
        if minted and any(self.key in value for value in (str(target.url), *target.headers.values())):
            self.violations.append("Speko's key was sent upstream")
        self._admit(self._credential(target), self.tokens if minted else [self.key])
        peer = _KINDS[self.kind].peer(self.script, self)
        self.connections.append(peer)
        if minted:
            peer.later(self.script.lease_s, peer.expire)
        return peer

    async def answer(self, target: Target, body: Json) -> Json:
        self.posts.append((target, body))
        if target.url.path == "/telemetry":
            return {}
        self._admit(target.headers.get("Authorization", "").removeprefix("Bearer "), [self.key])
        lease = self._lease(body["s2s"], target.url.origin())
        self.edit_lease(lease)
        return lease

    def _credential(self, target: Target) -> str:
        if self.kind == "speko-google":
            return target.url.query.get("access_token", "")
        if self.kind == "speko-xai":
            return "".join(target.protocols).removeprefix("xai-client-secret.")
        if self.kind == "gemini":
            return target.headers.get("x-goog-api-key", "")
        return target.headers.get("Authorization", "").removeprefix("Bearer ")

    def _admit(self, credential: str, accepted: list[str]) -> None:
        if self._refusals:
            raise self._refusals.pop(0)
        if credential not in accepted:
            raise Refused(401, f"Incorrect API key provided: {credential}")

    def _lease(self, wanted: Json, origin: URL) -> Json:
        upstream, lease_s = wanted["provider"], self.script.lease_s
        endpoint = ENDPOINTS[upstream]
        if self._origin:
            endpoint = self._origin.with_scheme("ws").with_path(endpoint.path)
        ends = (datetime.now(UTC) + timedelta(seconds=lease_s)).isoformat()
        self.tokens.append(new_id("token"))
        billing = {"mode": "direct_entitlement", "state": "estimated", "maximumAmountMicros": "1000", "currency": "USD"}
        return {
            "mode": "s2s",
            "transport": "provider_direct",
            "sessionId": new_id("session"),
            "planId": new_id("plan"),
            "attemptId": new_id("attempt"),
            "provider": upstream,
            "model": wanted["model"],
            "adapter": ADAPTERS[upstream],
            "providerTransport": "websocket",
            "endpoint": str(endpoint),
            "credential": {"kind": "bearer", "value": self.tokens[-1], "expiresAt": ends},
            "telemetry": {"endpoint": str(origin / "telemetry"), "token": new_id("token"), "flushIntervalMs": 5_000},
            "reservation": {
                "id": new_id("reservation"),
                "authorizedDurationSeconds": round(lease_s),
                "leaseExpiresAt": ends,
                "billing": billing,
            },
            "inputSampleRate": wanted["inputSampleRate"],
            "outputSampleRate": wanted["outputSampleRate"],
            "expiresAt": (datetime.now(UTC) + timedelta(minutes=30)).isoformat(),
        }


def stand_in(kind: str, script: Script | None = None) -> StandIn:
    return StandIn(kind, script or Script())
