"""The records of the parts that run on a server."""

from typing import Any, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator
from yarl import URL

from antiphon.providers.descriptor import ProviderSettings
from antiphon.providers.network.addresses import is_internal
from antiphon.providers.network.client import fits_a_header

UNSURE_BELOW = 0.5  # a recogniser's confidence in a word
_KEYED_HOSTS = ("api.openai.com", "api.deepgram.com")


class Hosted(ProviderSettings):
    base_url: HttpUrl = HttpUrl("https://api.openai.com/v1")
    api_key: SecretStr | None = None
    model: str
    timeout_s: float | None = Field(None, gt=0, description="The silence after which the part counts as stalled.")

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value().strip() if self.api_key else ""

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if not self.key and self.base_url.host in _KEYED_HOSTS:
            raise ValueError(f"needs an api_key for {self.base_url.host}, or the base_url of another server")
        if not fits_a_header(self.key):
            raise ValueError("has an api_key with characters that no key holds. Paste it again")
        if self.key and self.base_url.username:
            raise ValueError("has both an api_key and a user name in its base_url. Keep one")
        if self.key and self.base_url.scheme == "http" and not is_internal(URL(str(self.base_url))):
            raise ValueError(
                "would send its api_key unencrypted to a host that may be public. "
                "Use https:// or a private IP address, or leave the key out if the server checks none"
            )
        return self


class OpenAIRecognition(Hosted):
    type: Literal["openai"]
    model: str = "gpt-transcribe"
    language: str | None = Field(None, description="Forces one language. Unset, the recogniser detects it.")


class OpenAILive(Hosted):
    type: Literal["openai-live"]
    model: str = "gpt-live-transcribe"
    languages: list[str] = Field([], description="The languages to expect. Unset, the recogniser detects them.")


class Deepgram(Hosted):
    type: Literal["deepgram"]
    base_url: HttpUrl = HttpUrl("https://api.deepgram.com/v1")
    model: str = "nova-3"
    language: str | None = Field(None, description='Unset, it is "multi", or the agent\'s if that mode lacks it.')
    allow_training: bool = Field(False, description="Lets Deepgram keep the audio to improve its models.")

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model.startswith("flux"):
            raise ValueError('names a Flux model, which has another protocol. Use "nova-3"')
        return self


class OpenAIChat(Hosted):
    type: Literal["openai"]
    model: str = "gpt-6-luna"
    options: dict[str, Any] = Field({}, description="Further fields of the request, such as temperature.")


class OpenAISpeech(Hosted):
    type: Literal["openai"]
    model: str = "tts-1"
    voice: str = "alloy"
    voices: dict[str, str] = Field({}, description="A voice for each language that needs its own.")
    format: Literal["pcm", "wav"] = Field("pcm", description="wav is for a server with no PCM, such as Groq.")
    rate: int = Field(24_000, ge=8_000, le=96_000, description="The sample rate of the server's PCM.")
    options: dict[str, Any] = Field({}, description="Further fields of the request, such as speed.")
