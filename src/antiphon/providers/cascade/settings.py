"""The `cascade` and `local` records, and the parts that they name. A part's code is imported only if it is used."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from antiphon.models.settings import LlamaSettings, PiperSettings, Quality, WhisperSettings
from antiphon.ports.models import LanguageModel, Recogniser, Speaker
from antiphon.ports.provider import Route
from antiphon.providers.cascade.hosted.settings import Deepgram, OpenAIChat, OpenAILive, OpenAIRecognition, OpenAISpeech
from antiphon.providers.cascade.provider import CascadeProvider
from antiphon.providers.cascade.session import FEATURES
from antiphon.providers.descriptor import Descriptor, ProviderSettings
from antiphon.providers.validation import validate

if TYPE_CHECKING:
    from antiphon.providers.cascade.hosted.http import Pool


class Whisper(WhisperSettings):
    type: Literal["whisper"]


class Llama(LlamaSettings):
    type: Literal["llama"]


class Piper(PiperSettings):
    type: Literal["piper"]


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


T = TypeVar("T")
# One table, or a list of them: the chosen part and then its backups.
WithBackups = Annotated[list[Annotated[T, Field(discriminator="type")]], BeforeValidator(_listed), Field(min_length=1)]

Stt = Whisper | OpenAIRecognition | OpenAILive | Deepgram
Llm = Llama | OpenAIChat
Tts = Piper | OpenAISpeech

_LOCAL_PARTS = {"stt": "whisper", "llm": "llama", "tts": "piper"}


class CascadeSettings(ProviderSettings):
    stt: WithBackups[Stt] = Field(description="The recogniser, or a list of it and its backups.")
    llm: WithBackups[Llm] = Field(description="The language model, or a list of it and its backups.")
    tts: WithBackups[Tts] = Field(description="The voice, or a list of it and its backups.")
    routes: dict[Route, WithBackups[Llm]] = Field({}, description="Other language models for an agent's route.")
    quality: Quality = Field("fast", description="Picks the local models that are not named.")

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, record: Any) -> Any:
        if not isinstance(record, Mapping):
            return record
        record = cls._with_default_parts(record)
        quality = record.get("quality")
        if quality not in ("fast", "best"):
            return record
        for stage in _LOCAL_PARTS.keys() & record.keys():
            record[stage] = [
                {"quality": quality, **part}
                if isinstance(part, dict) and part.get("type") == _LOCAL_PARTS[stage]
                else part
                for part in _listed(record[stage])
            ]
        return record

    @staticmethod
    def _with_default_parts(record: Mapping[str, Any]) -> dict[str, Any]:
        return dict(record)


class LocalSettings(CascadeSettings):
    stt: WithBackups[Stt] = Field([], description="Settings of Whisper, or another recogniser.")
    llm: WithBackups[Llm] = Field([], description="Settings of llama.cpp, or another language model.")
    tts: WithBackups[Tts] = Field([], description="Settings of Piper, or another voice.")

    @staticmethod
    def _with_default_parts(record: Mapping[str, Any]) -> dict[str, Any]:
        return dict(record) | {
            stage: [
                {"type": kind, **part} if isinstance(part, dict) else part for part in _listed(record.get(stage, {}))
            ]
            for stage, kind in _LOCAL_PARTS.items()
        }


class _SpeakerSettings(ProviderSettings):
    speaker: Tts = Field(discriminator="type")


class _Workshop:
    """Builds the parts of one provider round one pool of connections."""

    @cached_property
    def _pool(self) -> "Pool":
        from antiphon.providers.cascade.hosted.http import Pool

        return Pool()

    def recogniser(self, settings: Stt) -> Recogniser:
        if isinstance(settings, Whisper):
            from antiphon.models.whisper import WhisperRecogniser

            return WhisperRecogniser(settings)
        if isinstance(settings, Deepgram):
            from antiphon.providers.cascade.hosted.deepgram import DeepgramRecogniser

            return DeepgramRecogniser(settings)
        if isinstance(settings, OpenAILive):
            from antiphon.providers.cascade.hosted.openai_live import OpenAILiveRecogniser

            return OpenAILiveRecogniser(settings)
        from antiphon.providers.cascade.hosted.openai_transcription import OpenAIRecogniser

        return OpenAIRecogniser(settings, self._pool)

    def model(self, settings: Llm) -> LanguageModel:
        if isinstance(settings, Llama):
            from antiphon.models.llama import LlamaModel

            return LlamaModel(settings)
        from antiphon.providers.cascade.hosted.openai_chat import OpenAIModel

        return OpenAIModel(settings, self._pool)

    def speaker(self, settings: Tts) -> Speaker:
        if isinstance(settings, Piper):
            from antiphon.models.piper import PiperSpeaker

            return PiperSpeaker(settings)
        from antiphon.providers.cascade.hosted.openai_speech import OpenAISpeaker

        return OpenAISpeaker(settings, self._pool)


def create_speaker(record: Mapping[str, Any]) -> Speaker:
    """A voice on its own, from a record like a cascade's `tts`."""
    return _Workshop().speaker(validate(_SpeakerSettings, {"speaker": record}, "voice_model").speaker)


def _create(name: str, settings: CascadeSettings) -> CascadeProvider:
    workshop = _Workshop()
    return CascadeProvider(
        name,
        [workshop.recogniser(part) for part in settings.stt],
        [workshop.model(part) for part in settings.llm],
        [workshop.speaker(part) for part in settings.tts],
        routes={route: [workshop.model(part) for part in parts] for route, parts in settings.routes.items()},
        model=settings.llm[0].model or f"local-{settings.quality}",
    )


CASCADE = Descriptor(
    "cascade",
    "A recogniser, a language model and a voice of your choice",
    CascadeSettings,
    _create,
    ("core",),
    FEATURES,
)
LOCAL = Descriptor("local", "Whisper, llama.cpp and Piper, with no key", LocalSettings, _create, ("core",), FEATURES)
