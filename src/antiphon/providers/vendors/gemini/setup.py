"""Gemini's settings, how its model families differ, and the message that opens a session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from yarl import URL

from antiphon.ports.provider import SessionSettings, ToolSpec
from antiphon.providers.network.frames import Json, given
from antiphon.providers.vendors.shared.provider import Endpoint, Label, Name, VendorSettings

DEVELOPER_URL = URL(
    "wss://generativelanguage.googleapis.com/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
)
_VERTEX_PATH = "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent"
_VERTEX_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}  # the rest are regions
_OPENAPI_KEYS = ("description", "required", "minimum", "maximum", "minItems", "maxItems", "pattern", "default")
_MAX_SCHEMA_DEPTH = 8  # ends a schema that refers to itself


class GeminiSettings(VendorSettings):
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")

    model: Name = "gemini-3.8-live"
    endpoint: Endpoint | None = None
    auth_mode: Literal["api_key", "vertex"] = Field(
        default="api_key",
        description="With vertex, api_key is an OAuth token, or is left to Google's default credentials",
    )
    project_id: Name | None = None
    location: Label | None = None
    thinking_level: Literal["minimal", "low", "medium", "high", "MINIMAL", "LOW", "MEDIUM", "HIGH"] | None = None
    turn_detection: Literal["server_vad"] = "server_vad"
    turn_detection_silence_ms: int | None = Field(default=None, ge=0, le=10_000)

    @model_validator(mode="after")
    def _check_vertex(self) -> Self:
        if self.vertex and not (self.project_id and self.location):
            raise ValueError('auth_mode = "vertex" needs project_id and location')
        return self

    @property
    def vertex(self) -> bool:
        return self.auth_mode == "vertex"

    @property
    def url(self) -> URL:
        if self.endpoint:
            return URL(self.endpoint)
        host = _VERTEX_HOSTS.get(self.location or "", f"{self.location}-aiplatform")
        return URL(f"wss://{host}.googleapis.com{_VERTEX_PATH}") if self.vertex else DEVELOPER_URL


@dataclass(frozen=True, slots=True)
class Family:
    """Tools block wherever they can, so that the model cannot announce a result that does not exist yet."""

    behavior: Literal["BLOCKING", "NON_BLOCKING"] | None = "BLOCKING"  # None where there is no choice to state
    thinking: Literal["never", "optional", "always"] = "never"
    takes_content: bool = True  # false: context can be added only at the start
    updates_on_vertex: bool = False
    takes_language: bool = False  # as a hint for the user's transcript, which otherwise often lands in another


def family_of(model: str) -> Family:
    if "extended-thinking" in model:
        return Family("NON_BLOCKING", "always")
    if "3.1" in model:
        return Family(None, "optional", takes_content=False)
    if "2.5" in model:
        return Family(None, "optional")
    return Family(updates_on_vertex=True, takes_language=True)


def awaits_history(config: GeminiSettings, family: Family, settings: SessionSettings) -> bool:
    """Whether the server is told to wait for the history and its end."""
    return settings.resuming and not (family.takes_content or config.vertex)


def setup_message(config: GeminiSettings, model: str, settings: SessionSettings, *, detect_turns: bool) -> Json:
    family = family_of(model)
    level = {"never": None, "optional": config.thinking_level, "always": config.thinking_level or "low"}[
        family.thinking
    ]
    voice = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": config.voice}}} if config.voice else None
    detection = given(silenceDurationMs=config.turn_detection_silence_ms) if detect_turns else {"disabled": True}
    owner = f"projects/{config.project_id}/locations/{config.location}/publishers/google/" if config.vertex else ""
    languages = [settings.language] if settings.language and family.takes_language else None
    setup = given(
        model=f"{owner}models/{model.removeprefix('models/')}",
        generationConfig=given(
            responseModalities=["AUDIO"],
            speechConfig=voice,
            thinkingConfig={"thinkingLevel": level.upper()} if level else None,
        ),
        systemInstruction={"parts": [{"text": settings.instructions}]} if settings.instructions else None,
        tools=declare_tools(settings.tools, family) or None,
        inputAudioTranscription=given(languageCodes=languages),
        outputAudioTranscription={},
        contextWindowCompression={"slidingWindow": {}},
        realtimeInputConfig={"automaticActivityDetection": detection} if detection else None,
        historyConfig={"initialHistoryInClientContent": True} if awaits_history(config, family, settings) else None,
    )
    return {"setup": setup}


def declare_tools(tools: Sequence[ToolSpec], family: Family) -> list[Json]:
    declarations = []
    for tool in tools:
        # Thinking models are reported to make no calls when given JSON Schema.
        if family.thinking == "always":
            parameters = _openapi(tool.parameters, tool.parameters.get("$defs", {}))
            schema = {"parameters": parameters} if "properties" in parameters else {}  # an empty object is refused
        else:
            schema = {"parametersJsonSchema": dict(tool.parameters)}
        declarations.append(given(name=tool.name, description=tool.description, behavior=family.behavior) | schema)
    return [{"functionDeclarations": declarations}] if declarations else []


def _openapi(schema: Mapping[str, Any] | bool, definitions: Mapping[str, Any], depth: int = 0) -> Json:
    """The subset of a JSON Schema that OpenAPI has. What is left out is still checked before a tool runs."""
    if isinstance(schema, bool) or depth > _MAX_SCHEMA_DEPTH:
        return {"type": "OBJECT"}
    if "$ref" in schema:
        schema = {**definitions.get(schema["$ref"].rpartition("/")[2], {}), **schema}
    result = {key: schema[key] for key in _OPENAPI_KEYS if schema.get(key) is not None}
    kind = schema.get("type")
    listed = [{**schema, "type": one} for one in kind] if isinstance(kind, list) else None
    if options := schema.get("anyOf") or schema.get("oneOf") or listed:
        real = [_openapi(option, definitions, depth + 1) for option in options if option.get("type") != "null"]
        nullable = {"nullable": True} if len(real) < len(options) else {}
        return (real[0] if len(real) == 1 else {"anyOf": real}) | result | nullable
    result["type"] = (kind or "string").upper()
    if result["type"] == "STRING" and (values := schema.get("enum") or ("const" in schema and [schema["const"]])):
        result["enum"] = [str(value) for value in values]
    if kind == "array":
        result["items"] = _openapi(schema.get("items", {}), definitions, depth + 1)
    if properties := schema.get("properties"):
        result["properties"] = {name: _openapi(part, definitions, depth + 1) for name, part in properties.items()}
    return result
