"""Minting, the checks before a credential is used, the lease and telemetry."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from antiphon.errors import ProviderError
from antiphon.ports.provider import ConnectionExpiring, SessionSettings
from antiphon.providers.vendors.speko.lease import ENDPOINTS
from antiphon.testing import virtual_time
from antiphon.testing.vendors import stand_in
from tests.providers.vendors.harness import LOOKUP, connected

GOOGLE = ENDPOINTS["google"]


@pytest.mark.parametrize("kind", ["speko-google", "speko-xai"])
@virtual_time
async def test_the_request_and_the_lease_fit_the_sdks_types(kind):
    from spekoai.models import RealtimeConnectParams, RealtimeSessionInfo

    vendor, leases = stand_in(kind), []
    vendor.edit_lease = leases.append
    provider = vendor.provider(agent_id="agent-1", voice="Puck")
    session = await provider.open(SessionSettings("Be brief.", [LOOKUP]), [].append)
    await session.close()
    await provider.close()
    request = vendor.posts[0][1]
    fields = {"agentId": request["agentId"], **request["s2s"]}
    assert RealtimeConnectParams.model_validate(fields).model_dump(by_alias=True, exclude_none=True) == fields
    assert RealtimeSessionInfo.model_validate(leases[0]).provider == request["s2s"]["provider"]
    assert session.info.features.verbatim == (kind == "speko-xai")


@pytest.mark.parametrize(
    "change",
    [
        {"providerTransport": "webrtc"},
        {"provider": "openai", "adapter": "openai.realtime.v1"},
        {"adapter": "xai.realtime.v1"},
        {"transport": "relay"},
        {"credential": {"kind": "cookie", "value": "hunter2", "expiresAt": "2999-01-01T00:00:00Z"}},
        {"expiresAt": "2020-01-01T00:00:00Z"},
        {"endpoint": str(GOOGLE.with_host("generativelanguage.googleapis.com.example"))},
        {"endpoint": str(GOOGLE.with_scheme("ws"))},
        {"endpoint": str(GOOGLE.with_port(8443))},
        {"endpoint": str(GOOGLE.with_user("name"))},
        {"endpoint": str(GOOGLE.with_path("/other"))},
        {"endpoint": str(GOOGLE.with_query(key="1"))},
        {"endpoint": str(GOOGLE.with_fragment("part"))},
        {"endpoint": str(GOOGLE.with_scheme("ws").with_host("127.0.0.1"))},
        {"endpoint": "wss://[broken"},
    ],
    ids=str,
)
@virtual_time
async def test_a_lease_that_fails_a_check_is_never_dialled(change):
    vendor = stand_in("speko-google")
    vendor.edit_lease = lambda lease: lease.update(change)
    with pytest.raises(ProviderError, match="cannot be used") as refusal:
        await vendor.provider().open(SessionSettings(), [].append)
    assert not refusal.value.retryable and not vendor.targets
    assert "hunter2" not in str(refusal.value) and vendor.tokens[0] not in str(refusal.value)


@virtual_time
async def test_the_earliest_expiry_and_the_leases_own_model_and_voice_apply():
    vendor, events = stand_in("speko-google"), []
    soon = (datetime.now(UTC) + timedelta(seconds=200)).strftime("%Y-%m-%dT%H:%M:%S.123456789Z")

    def edit(lease):
        lease["credential"]["expiresAt"] = soon
        lease.update(model="gemini-3.1-flash-live-preview", session={"voice": "Kore"})

    vendor.edit_lease = edit
    provider = vendor.provider()
    session = await provider.open(SessionSettings(), events.append)
    await session.close()
    await provider.close()
    assert isinstance(events[0], ConnectionExpiring) and 100 < events[0].in_s < 201
    assert (session.info.model, vendor.peer.voice) == ("gemini-3.1-flash-live-preview", "Kore")


@virtual_time
async def test_retries_share_an_idempotency_key_and_sessions_do_not():
    vendor = stand_in("speko-xai")
    vendor.refuse(2, 503)
    provider = vendor.provider()
    for _ in range(2):
        await (await provider.open(SessionSettings(), [].append)).close()
    await provider.close()
    keys = [target.headers["Idempotency-Key"] for target, body in vendor.posts if "s2s" in body]
    assert keys[0] == keys[1] == keys[2] != keys[3]


@virtual_time
async def test_telemetry_is_cumulative_and_ends_with_the_session():
    async with connected("speko-xai") as wire:
        await asyncio.sleep(12)
    reports = wire.vendor.posts[1:]
    assert [body["events"][0]["data"]["quantity_millis"] for _, body in reports] == [5_000, 10_000, 12_000]
    assert [event["type"] for event in reports[-1][1]["events"]] == ["usage.reported", "session.closed"]
    assert not any(wire.vendor.key in target.headers["Authorization"] for target, _ in reports)
