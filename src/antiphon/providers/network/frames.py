"""The contents of requests and frames. A reader raises on any shape or size that no service should send."""

import binascii
import json
from typing import Any

import orjson

Json = dict[str, Any]

MAX_TEXT_CHARS = 32_000  # of one reply or transcript: half an hour of speech
SHORTEST_COMMIT_MS = 100  # services that take `append_audio` refuse less


def encode(value: Json) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # half a surrogate pair in a tool's output must not end the call
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace")


def given(**fields: object) -> Json:
    """The fields that are set, so that the service's defaults apply to the rest."""
    return {name: value for name, value in fields.items() if value is not None}


def text_of(frame: Json, key: str) -> str:
    """A string field, empty if it is missing. Checked, so that nothing of another type leaves the adapter."""
    value = frame.get(key) or ""
    if not isinstance(value, str):
        raise TypeError(key)
    return value


def count_of(frame: Json, key: str) -> int:
    return int(frame.get(key) or 0)


def bounded(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise ValueError("endless text")
    return text


def to_base64(pcm: bytes) -> bytes:
    return binascii.b2a_base64(pcm, newline=False)


def from_base64(data: str) -> bytes:
    if "-" in data or "_" in data or len(data) % 4:  # Google's JSON allows the URL-safe alphabet, and no padding
        data = data.replace("-", "+").replace("_", "/") + "=" * (-len(data) % 4)
    return binascii.a2b_base64(data, strict_mode=True)


def append_audio(pcm: bytes, serial: int) -> bytes:
    """OpenAI's event for audio, which others have copied."""
    return b'{"type":"input_audio_buffer.append","event_id":"append_%d","audio":"%b"}' % (serial, to_base64(pcm))


class WholeSamples:
    """A service may cut its stream between the two bytes of a sample."""

    def __init__(self) -> None:
        self.size = 0  # of all that was pushed
        self._odd = b""

    def push(self, data: bytes) -> bytes:
        self.size += len(data)
        pcm = self._odd + data
        whole = len(pcm) & ~1
        self._odd = pcm[whole:]
        return pcm[:whole]
