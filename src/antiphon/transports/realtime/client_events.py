"""What a client may send."""

import binascii
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import orjson
from pydantic import BaseModel, Field, StrictBool, ValidationError

from antiphon.transports.realtime.configuration import Configuration, Modalities, Model, Name, Text
from antiphon.transports.realtime.wire import ProtocolError

MAX_EVENT_CHARS = 2**18  # for every event but audio
_MAX_AUDIO_FIELDS = 16
Checked = TypeVar("Checked", bound=BaseModel)
Milliseconds = Annotated[int, Field(ge=0, le=2**31)]
Label = Annotated[str, Field(max_length=512)]


class TextPart(Model):
    type: Literal["input_text", "output_text", "text"]
    text: Text


class MessageItem(Model):
    type: Literal["message"]
    id: Name | None = None
    role: Literal["user", "assistant", "system"]
    content: list[TextPart] = Field(min_length=1, max_length=16)

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content)


class CallItem(Model):
    type: Literal["function_call"]
    id: Name | None = None
    call_id: Name
    name: Name
    arguments: Text


class OutputItem(Model):
    type: Literal["function_call_output"]
    id: Name | None = None
    call_id: Name
    output: Text


class ItemReference(Model):
    type: Literal["item_reference"]
    id: Name


class ResponseOptions(Model):
    instructions: Text | None = None
    conversation: Literal["auto", "none"] | None = None
    input: list[Annotated[MessageItem | ItemReference, Field(discriminator="type")]] | None = None
    metadata: dict[Label, Label] | None = Field(default=None, max_length=16)
    output_modalities: Modalities | None = None
    tool_choice: Any = None


@dataclass(slots=True)
class Append:
    """Fifty of these come each second, so it is checked by hand."""

    audio: bytes


class UpdateSession(Model):
    session: Configuration


class Commit(Model): ...


class ClearInput(Model): ...


class ClearOutput(Model): ...


class CreateItem(Model):
    item: MessageItem | CallItem | OutputItem = Field(discriminator="type")


class RetrieveItem(Model):
    item_id: Name


class DeleteItem(Model):
    item_id: Name


class TruncateItem(Model):
    item_id: Name
    audio_end_ms: Milliseconds


class CreateResponse(Model):
    response: ResponseOptions | None = None


class CancelResponse(Model):
    response_id: Name | None = None


class Played(Model):
    item_id: Name
    audio_ms: Milliseconds


class Decide(Model):
    call_id: Name
    approved: StrictBool


class SetConsent(Model):
    kind: Literal["processing", "recording"]
    given: StrictBool


class SubmitSecret(Model):
    value: str = Field(min_length=1, max_length=4096, repr=False)


class Mute(Model):
    muted: StrictBool


class Press(Model): ...


class Release(Model): ...


class Place(Model):
    """How far a client had got when it dropped."""

    after: int = Field(default=0, ge=0, le=2**53)  # the sequence number of the last event received
    item_id: Name | None = None
    audio_ms: Milliseconds = 0


_EVENTS: dict[str, type[Model]] = {
    "session.update": UpdateSession,
    "input_audio_buffer.commit": Commit,
    "input_audio_buffer.clear": ClearInput,
    "output_audio_buffer.clear": ClearOutput,
    "conversation.item.create": CreateItem,
    "conversation.item.retrieve": RetrieveItem,
    "conversation.item.delete": DeleteItem,
    "conversation.item.truncate": TruncateItem,
    "response.create": CreateResponse,
    "response.cancel": CancelResponse,
    "antiphon.played": Played,
    "antiphon.decide": Decide,
    "antiphon.consent": SetConsent,
    "antiphon.secret": SubmitSecret,
    "antiphon.mute": Mute,
    "antiphon.press": Press,
    "antiphon.release": Release,
}


def decode(text: str | bytes) -> dict[str, Any]:
    if len(text) > MAX_EVENT_CHARS and _commas(text) > _MAX_AUDIO_FIELDS:  # parsing it could hold up every call
        raise _too_large()
    try:
        fields = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise ProtocolError("invalid_json", "That is not valid JSON.") from None
    if not isinstance(fields, dict):
        raise ProtocolError("invalid_event", "The JSON must be an object.")
    return fields


def event_id_of(fields: dict[str, Any]) -> str | None:
    event_id = fields.get("event_id")
    return event_id[:512] if isinstance(event_id, str) else None


def parse(fields: dict[str, Any], size: int) -> Append | Model:
    kind = fields.get("type")
    if kind == "input_audio_buffer.append":
        try:
            return Append(binascii.a2b_base64(fields["audio"], strict_mode=True))
        except (KeyError, TypeError, ValueError):
            raise ProtocolError("invalid_value", "audio: Input should be base64.", "audio") from None
    if not isinstance(kind, str) or kind not in _EVENTS:
        raise ProtocolError("invalid_event", "The event's type is missing or is not supported.", "type")
    if size > MAX_EVENT_CHARS:
        raise _too_large()
    return validate(_EVENTS[kind], fields)


def validate(model: type[Checked], fields: dict[str, Any]) -> Checked:
    try:
        # Parts are sent back inside our events, and writing allows less depth than reading.
        orjson.dumps([[[[fields]]]])
        return model.model_validate(fields)
    except orjson.JSONEncodeError:
        raise ProtocolError("invalid_event", "The JSON is nested too deeply.") from None
    except ValidationError as error:
        fault = error.errors(include_input=False, include_url=False)[0]  # the value itself may be private
        param = ".".join(map(str, fault["loc"]))[:200] or None
        code = "missing_required_parameter" if fault["type"] == "missing" else "invalid_value"
        raise ProtocolError(code, f"{param or 'The request'}: {fault['msg'][:300]}.", param) from None


def _commas(text: str | bytes) -> int:
    return text.count(",") if isinstance(text, str) else text.count(b",")


def _too_large() -> ProtocolError:
    return ProtocolError("event_too_large", f"The event is over {MAX_EVENT_CHARS} characters. Send less.")
