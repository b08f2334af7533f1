"""The settings that a client may choose. Others are accepted and ignored: the server's agent decides those."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from antiphon.ports.provider import ToolSpec

_MAX_FIELD_CHARS = 65_536
Text = Annotated[str, Field(max_length=_MAX_FIELD_CHARS)]
Name = Annotated[str, Field(min_length=1, max_length=128)]
Modalities = Annotated[list[Literal["audio", "text"]], Field(min_length=1, max_length=2)]
Codec = Literal["audio/pcm", "audio/pcmu", "audio/pcma"]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Format(Model):
    type: Codec = "audio/pcm"
    rate: Literal[8000, 24000] | None = None

    @field_validator("rate")
    @classmethod
    def _fits_codec(cls, rate: int | None, fields: Any) -> int | None:
        if rate and (rate == 24_000) != (fields.data.get("type") == "audio/pcm"):
            raise ValueError("PCM is 24000 Hz and G.711 is 8000 Hz")
        return rate

    def describe(self) -> dict[str, Any]:
        return {"type": self.type} | ({"rate": 24_000} if self.type == "audio/pcm" else {})


class TurnDetection(Model):
    type: Literal["server_vad", "semantic_vad"] = "semantic_vad"
    create_response: bool | None = None


class Input(Model):
    format: Format = Format()
    turn_detection: TurnDetection | None = TurnDetection()


class Output(Model):
    format: Format = Format()


class Audio(Model):
    input: Input = Input()
    output: Output = Output()


class Parameters(Model):
    """As much of a JSON Schema as the runtime itself reads."""

    model_config = ConfigDict(extra="allow")

    type: Literal["object"] = "object"
    properties: dict[str, dict[str, Any]] = Field(default={})
    required: list[str] = Field(default=[])


class FunctionTool(Model):
    type: Literal["function"] = "function"
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: Text | None = None
    parameters: Parameters | None = None

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description or "", (self.parameters or Parameters()).model_dump())


class Configuration(Model):
    type: Literal["realtime"] = "realtime"
    instructions: Text | None = None
    output_modalities: Modalities = Field(default=["audio"])
    audio: Audio = Audio()
    tools: list[FunctionTool] | None = Field(default=None, max_length=128)
    tool_choice: Any = None

    @field_validator("tools")
    @classmethod
    def _names_differ(cls, tools: list[FunctionTool] | None) -> list[FunctionTool] | None:
        if tools and len({tool.name for tool in tools}) < len(tools):
            raise ValueError("two tools have the same name")
        return tools

    @property
    def text_only(self) -> bool:
        return "audio" not in self.output_modalities

    @property
    def manual_turns(self) -> bool:
        return self.audio.input.turn_detection is None

    @property
    def answers_turns(self) -> bool:
        """Whether a detected turn gets its answer without a request."""
        detection = self.audio.input.turn_detection
        return detection is None or detection.create_response is not False

    @property
    def offered_tools(self) -> list[ToolSpec]:
        return [] if self.tool_choice == "none" else [tool.spec for tool in self.tools or ()]

    def updated(self, changes: "Configuration") -> Self:
        """Take over the fields that the client sent, and keep the rest."""
        audio = self.audio.model_copy(
            update={
                side: _merge(getattr(self.audio, side), getattr(changes.audio, side)) for side in ("input", "output")
            }
        )
        merged: Self = _merge(self, changes).model_copy(update={"audio": audio})
        return merged

    def describe(self) -> dict[str, Any]:
        """What is in effect, as the protocol's session object. The agent's own instructions and tools stay private."""
        detection = self.audio.input.turn_detection
        return {
            "type": "realtime",
            "instructions": self.instructions or "",
            "output_modalities": ["text" if self.text_only else "audio"],
            "audio": {
                "input": {
                    "format": self.audio.input.format.describe(),
                    "turn_detection": detection
                    and {"type": detection.type, "create_response": self.answers_turns, "interrupt_response": True},
                },
                "output": {"format": self.audio.output.format.describe()},
            },
            "tools": [tool.model_dump(exclude_none=True) for tool in self.tools or ()],
            "tool_choice": "none" if self.tool_choice == "none" else "auto",
        }


def _merge(old: Model, new: Model) -> Any:
    return old.model_copy(update={name: getattr(new, name) for name in new.model_fields_set})
