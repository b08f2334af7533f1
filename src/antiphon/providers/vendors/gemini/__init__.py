"""Gemini Live, on Google's developer API or on Vertex."""

from antiphon.providers.descriptor import Descriptor
from antiphon.providers.network.client import Target
from antiphon.providers.vendors.gemini.session import FEATURES, TURN_CONTROLS, GeminiSession
from antiphon.providers.vendors.gemini.setup import GeminiSettings
from antiphon.providers.vendors.gemini.vertex import VertexTokens
from antiphon.providers.vendors.shared.connection import Opening
from antiphon.providers.vendors.shared.provider import VendorProvider


class GeminiProvider(VendorProvider[GeminiSettings]):
    def __init__(self, name: str, settings: GeminiSettings) -> None:
        super().__init__(name, settings)
        self._tokens = VertexTokens(name) if settings.vertex and not settings.api_key.get_secret_value() else None

    async def _key(self) -> str:
        return await (self._tokens.current() if self._tokens else super()._key())

    async def _connect(self, opening: Opening, key: str) -> GeminiSession:
        headers = {"Authorization": f"Bearer {key}"} if self._config.vertex else {"x-goog-api-key": key}
        session = GeminiSession(opening, self._config)
        await session.open(self.network, Target(self._config.url, headers))
        return session


DESCRIPTOR = Descriptor(
    type="gemini",
    summary="Google's Gemini Live, with an API key or on Vertex",
    settings=GeminiSettings,
    create=GeminiProvider,
    turn_controls=TURN_CONTROLS,
    features=FEATURES,
    voices=("Puck", "Charon", "Kore", "Fenrir", "Aoede", "Leda", "Orus", "Zephyr"),
)
