"""Minting a lease, and checking it before its credential is sent anywhere."""

import asyncio
import uuid
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic.alias_generators import to_camel
from yarl import URL

from antiphon.providers.network.addresses import is_loopback, is_private_channel
from antiphon.providers.network.client import Closed, Network, Refused, Target, fits_a_header
from antiphon.providers.network.failures import Failures
from antiphon.providers.network.frames import Json
from antiphon.providers.vendors.gemini.setup import DEVELOPER_URL
from antiphon.providers.vendors.shared.provider import Name

Upstream = Literal["google", "xai"]

ADAPTERS = {"google": "google.live.v1", "xai": "xai.realtime.v1"}
ENDPOINTS = {"google": URL(f"{DEVELOPER_URL}Constrained"), "xai": URL("wss://api.x.ai/v1/realtime")}
_ATTEMPTS, _ATTEMPT_LIMIT_S, _FIRST_PAUSE_S, _LONGEST_PAUSE_S = 3, 4.0, 0.25, 2.0


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, hide_input_in_errors=True)


class _Credential(_Part):
    kind: Literal["bearer"]
    value: SecretStr
    expires_at: AwareDatetime

    @field_validator("value")
    @classmethod
    def _check_token(cls, value: SecretStr) -> SecretStr:
        token = value.get_secret_value()
        if not (token and fits_a_header(token)):
            raise ValueError("not a token")
        return value


class _Telemetry(_Part):
    endpoint: str
    token: SecretStr
    flush_interval_ms: int


class _Reservation(_Part):
    authorized_duration_seconds: int
    lease_expires_at: AwareDatetime


class _Session(_Part):
    voice: Name | None = None
    instructions: str | None = None


class Lease(_Part):
    mode: Literal["s2s"]
    transport: Literal["provider_direct"]
    provider_transport: Literal["websocket"]
    session_id: str
    attempt_id: str
    provider: str
    adapter: str
    model: Name
    endpoint: str
    credential: _Credential
    telemetry: _Telemetry
    reservation: _Reservation
    expires_at: AwareDatetime
    session: Annotated[_Session, Field(default_factory=_Session)]
    input_sample_rate: Literal[16_000, 24_000] | None = None
    output_sample_rate: Literal[16_000, 24_000] | None = None

    @field_validator("session", mode="before")
    @classmethod
    def _may_be_null(cls, session: object) -> object:
        return session or {}

    @property
    def left_s(self) -> float:
        deadline = min(self.expires_at, self.credential.expires_at, self.reservation.lease_expires_at)
        return min((deadline - datetime.now(UTC)).total_seconds(), self.reservation.authorized_duration_seconds)

    @property
    def target(self) -> Target:
        url, token = URL(self.endpoint), self.credential.value.get_secret_value()
        if self.provider == "google":
            return Target(url.with_query(access_token=token))
        return Target(url.with_query(model=self.model), protocols=[f"xai-client-secret.{token}"])


class Minter:
    def __init__(self, network: Network, base_url: str, key: str, failures: Failures) -> None:
        self._network, self._base_url, self._key, self._failures = network, URL(base_url), key, failures

    async def mint(self, upstream: Upstream, request: Json) -> Lease:
        body = await self._post(request)
        try:
            lease = Lease.model_validate_json(body)
        except ValidationError as error:
            problem = f"its {'.'.join(map(str, error.errors()[0]['loc'])) or 'body'} is missing or not supported"
        else:
            if not (problem := self._problem(lease, upstream)):
                return lease
        raise self._failures.error("minted a session that cannot be used", problem, "invalid")

    async def _post(self, request: Json) -> bytes:
        """Every attempt has the same idempotency key, so one whose reply was lost is not billed twice."""
        headers = {"Authorization": f"Bearer {self._key}", "Idempotency-Key": str(uuid.uuid4())}
        target = Target(self._base_url / "v1" / "sessions", headers)
        for attempt in range(1, _ATTEMPTS + 1):
            pause_s = _FIRST_PAUSE_S * attempt
            try:
                async with asyncio.timeout(_ATTEMPT_LIMIT_S):
                    return await self._network.post(target, request)
            except Refused as refusal:
                error, pause_s = self._failures.not_served(refusal), max(pause_s, refusal.retry_after_s)
            except (Closed, TimeoutError):
                error = self._failures.not_served(Closed(reason="no reply"))
            if not error.retryable or attempt == _ATTEMPTS or pause_s > _LONGEST_PAUSE_S:
                break
            await asyncio.sleep(pause_s)
        raise error

    def _problem(self, lease: Lease, upstream: Upstream) -> str:
        if (lease.provider, lease.adapter) != (upstream, ADAPTERS[upstream]):
            return f"it is not routed to {upstream}"
        if lease.left_s <= 0:
            return "it has already expired, or this machine's clock is wrong"
        try:
            trusted = self._trusts(URL(lease.endpoint), ENDPOINTS[upstream], upstream)
        except ValueError:
            trusted = False
        return "" if trusted else f"its endpoint is not {upstream}'s"

    def _trusts(self, url: URL, expected: URL, upstream: Upstream) -> bool:
        if not is_private_channel(url, "wss", "ws") or url.fragment or url.path != expected.path:
            return False
        if set(url.query) - ({"model"} if upstream == "xai" else set()):
            return False
        if is_loopback(url):
            return is_loopback(self._base_url)
        return (url.host, url.port) == (expected.host, 443)
