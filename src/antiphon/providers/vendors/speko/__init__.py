"""Speko, which mints a short-lived credential and bills. The audio goes straight to Google or xAI."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from antiphon.ports.provider import ConnectionExpiring, ProviderEvent
from antiphon.providers.descriptor import Descriptor
from antiphon.providers.network.failures import Failures
from antiphon.providers.network.frames import given
from antiphon.providers.vendors.gemini.session import FEATURES, TURN_CONTROLS, GeminiSession
from antiphon.providers.vendors.gemini.setup import GeminiSettings
from antiphon.providers.vendors.shared.connection import Opening
from antiphon.providers.vendors.shared.provider import Name, VendorProvider, VendorSettings, declare, secure_url
from antiphon.providers.vendors.speko.lease import Lease, Minter, Upstream
from antiphon.providers.vendors.speko.telemetry import report_usage
from antiphon.providers.vendors.xai import XaiSession, XaiSettings

_LAST_REPORT_S = 1.0  # how long shutting down waits for telemetry


def _refuse_webrtc(upstream: object) -> object:
    if upstream == "openai":
        raise ValueError('Speko reaches OpenAI only over WebRTC; use "google" or "xai", or a provider of type "openai"')
    return upstream


class SpekoSettings(VendorSettings):
    key_variables = ("SPEKO_API_KEY",)

    upstream_provider: Annotated[Literal["google", "gemini", "xai"], BeforeValidator(_refuse_webrtc)]
    agent_id: Name | None = None
    base_url: Annotated[str, secure_url("https", "http")] = "https://api.speko.dev"
    turn_detection: Literal["server_vad"] = "server_vad"
    turn_detection_threshold: float | None = Field(default=None, ge=0.1, le=0.9, description="For xai only")
    turn_detection_silence_ms: int | None = Field(default=None, ge=0, le=10_000)

    @property
    def upstream(self) -> Upstream:
        return "xai" if self.upstream_provider == "xai" else "google"


class SpekoProvider(VendorProvider[SpekoSettings]):
    def __init__(self, name: str, settings: SpekoSettings) -> None:
        super().__init__(name, settings)
        self._reports: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        if self._reports:
            _, late = await asyncio.wait(self._reports, timeout=_LAST_REPORT_S)
            for report in late:
                report.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _connect(self, opening: Opening, key: str) -> GeminiSession | XaiSession:
        """Returns the upstream's own session, so its capabilities are the ones reported."""
        config, settings = self._config, opening.settings
        wanted = given(
            provider=config.upstream,
            model=opening.model,
            voice=config.voice,
            systemPrompt=settings.instructions or None,
            inputSampleRate=16_000 if config.upstream == "google" else 24_000,
            outputSampleRate=24_000,
            tools=[declare(tool) for tool in settings.tools] or None,
        )
        minter = Minter(self.network, config.base_url, key, opening.failures)
        lease = await minter.mint(config.upstream, given(mode="s2s", agentId=config.agent_id, s2s=wanted))
        session = self._delegate(opening, lease, key)
        ended = asyncio.Event()
        report = asyncio.create_task(report_usage(self.network, lease, ended))
        self._reports.add(report)
        report.add_done_callback(self._reports.discard)
        await session.open(self.network, lease.target, on_end=ended.set)
        return session

    def _delegate(self, opening: Opening, lease: Lease, key: str) -> GeminiSession | XaiSession:
        loop = asyncio.get_running_loop()
        ends = loop.time() + lease.left_s

        def emit(event: ProviderEvent) -> None:
            if isinstance(event, ConnectionExpiring):
                event = ConnectionExpiring(max(0.0, min(event.in_s, ends - loop.time())))
            opening.emit(event)

        settings = replace(
            opening.settings,
            instructions=lease.session.instructions or opening.settings.instructions,
            input_rate=lease.input_sample_rate or 24_000,
            output_rate=lease.output_sample_rate or 24_000,
        )
        secrets = [key, lease.credential.value.get_secret_value(), lease.telemetry.token.get_secret_value()]
        delegated = Opening(self.name, lease.model, settings, emit, Failures(opening.failures.subject, secrets))
        voice, silence_ms = lease.session.voice or self._config.voice, self._config.turn_detection_silence_ms
        if lease.provider == "xai":
            threshold = self._config.turn_detection_threshold
            config = XaiSettings(voice=voice, turn_detection_threshold=threshold, turn_detection_silence_ms=silence_ms)
            return XaiSession(delegated, config)
        return GeminiSession(delegated, GeminiSettings(voice=voice, turn_detection_silence_ms=silence_ms))


DESCRIPTOR = Descriptor(
    type="speko",
    summary="Speko, which delegates to Gemini Live or xAI",
    settings=SpekoSettings,
    create=SpekoProvider,
    turn_controls=TURN_CONTROLS,
    features=FEATURES,  # the lesser of its two upstreams
)
