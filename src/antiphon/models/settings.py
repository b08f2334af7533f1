"""Settings of the local models. Importing this loads none of them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Quality = Literal["fast", "best"]


class _LocalSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    quality: Quality = "fast"  # picks the model where none is named
    device: Literal["auto", "cpu"] = "auto"  # "auto" takes a GPU if the installed library can use one
    threads: int | None = Field(default=None, ge=1)


class WhisperSettings(_LocalSettings):
    model: str | None = None  # a size such as "small", a hub repository or a folder


class LlamaSettings(_LocalSettings):
    model: str | None = None  # a hub repository, "owner/repository/file.gguf", a GGUF file or a folder
    temperature: float = Field(default=0.3, ge=0)
    max_tokens: int = Field(default=200, ge=1)
    context_tokens: int = Field(default=4096, ge=1024)


class PiperSettings(_LocalSettings):
    voice: str | None = None  # a name such as "en_GB-cori-high", or an .onnx file
    voices: dict[str, str] = Field(default_factory=dict)  # by language, such as {"de": "de_DE-thorsten-medium"}
    speed: float = Field(default=1.0, ge=0.5, le=2.0)
