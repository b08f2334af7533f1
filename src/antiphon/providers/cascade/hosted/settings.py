"""The records of the parts that run on a server."""

from typing import Any, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from antiphon.providers.descriptor import ProviderSettings

_KEYED_HOSTS = ("api.openai.com", "api.deepgram.com")


class Hosted(ProviderSettings):
    base_url: HttpUrl = HttpUrl("https://api.openai.com/v1")
    api_key: SecretStr | None = None
    model: str
    timeout_s: float | None = Field(None, gt=0, description="The silence after which the part counts as stalled.")

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value().strip() if self.api_key else ""

    @property
    def server(self) -> str:
        """The address as errors name it, without anything that could hold a credential."""
        return f"{self.base_url.host}:{self.base_url.port}"

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if not self.key and self.base_url.host in _KEYED_HOSTS:
            raise ValueError(f"needs an api_key for {self.base_url.host}, or the base_url of another server")
        if not (self.key.isascii() and self.key.isprintable()):
            raise ValueError("has an api_key with characters that no key holds. Paste it again")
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
    language: str = Field("multi", description='One language, or "multi" to follow a switch.')


class OpenAIChat(Hosted):
    type: Literal["openai"]
    model: str = "gpt-4.1-mini"
    options: dict[str, Any] = Field({}, description="Further fields of the request, such as temperature.")


class OpenAISpeech(Hosted):
    type: Literal["openai"]
    model: str = "gpt-4o-mini-tts"
    voice: str = "alloy"
    voices: dict[str, str] = Field({}, description="A voice for each language that needs its own.")
    rate: int = Field(24_000, ge=8_000, le=96_000, description="The sample rate of the server's PCM.")
    options: dict[str, Any] = Field({}, description="Further fields of the request, such as speed.")
