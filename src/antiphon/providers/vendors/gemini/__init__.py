"""Gemini Live, on Google's developer API or on Vertex."""

from antiphon.providers.descriptor import Descriptor
from antiphon.providers.network.client import Target
from antiphon.providers.vendors.gemini.session import FEATURES, TURN_CONTROLS, GeminiSession
from antiphon.providers.vendors.gemini.setup import GeminiSettings
from antiphon.providers.vendors.shared.connection import Opening
from antiphon.providers.vendors.shared.provider import VendorProvider


class GeminiProvider(VendorProvider[GeminiSettings]):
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
