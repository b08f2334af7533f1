"""The cascade as a provider: it owns the parts, which all calls share."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from itertools import chain

from antiphon.errors import ProviderError
from antiphon.ports.models import LanguageModel, Part, Prompt, Recogniser, Speaker
from antiphon.ports.provider import Emit, Route, SessionSettings
from antiphon.providers.cascade.session import CascadeSession, Parts

log = logging.getLogger(__name__)


class CascadeProvider:
    def __init__(
        self,
        name: str,
        stt: Sequence[Recogniser],
        llm: Sequence[LanguageModel],
        tts: Sequence[Speaker],
        *,
        routes: Mapping[Route, Sequence[LanguageModel]] | None = None,
        model: str = "cascade",
    ) -> None:
        self.name = name
        self.parts = Parts(stt, llm, tts, routes or {})
        self._model = model
        self._stages: list[Sequence[Part]] = [stt, llm, tts, *self.parts.routes.values()]

    async def warm(self, settings: SessionSettings) -> None:
        warming = [asyncio.create_task(_warm_stage(stage)) for stage in self._stages]
        try:
            await asyncio.gather(*warming)
        finally:
            for task in warming:
                task.cancel()
            await asyncio.gather(*warming, return_exceptions=True)
        self.parts.models_for(settings.route)[0].prime(Prompt(settings.instructions, (), settings.tools))

    async def open(self, settings: SessionSettings, emit: Emit) -> CascadeSession:
        return CascadeSession(self.name, self._model, self.parts, settings, emit)

    async def close(self) -> None:
        await asyncio.gather(*(part.close() for part in chain(*self._stages)))


async def _warm_stage(parts: Sequence[Part]) -> None:
    """A stage can work as long as one of its parts does."""
    errors: list[ProviderError] = []
    for part in parts:
        try:
            await part.warm()
        except ProviderError as error:
            errors.append(error)
    if len(errors) == len(parts):
        raise errors[0]
    for failure in errors:
        log.warning("%s Another part stands in.", failure)
