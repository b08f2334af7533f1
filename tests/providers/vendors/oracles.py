"""Checks frames, in both directions, against the vendors' own SDK types. xAI and Qwen publish none."""

from functools import cache

import orjson
from pydantic import BaseModel, TypeAdapter


@cache
def _openai_types(legacy):
    if legacy:
        from openai.types.beta import realtime
    else:
        from openai.types import realtime
    return TypeAdapter(realtime.RealtimeClientEvent), TypeAdapter(realtime.RealtimeServerEvent)


def _unknown_keys(value):
    if isinstance(value, BaseModel):
        return [*(value.model_extra or ()), *_unknown_keys([getattr(value, name) for name in value.model_fields_set])]
    return [key for part in value for key in _unknown_keys(part)] if isinstance(value, list) else []


def check_openai(received, sent, *, legacy=False):
    for adapter, frames in zip(_openai_types(legacy), (received, sent), strict=True):
        for frame in frames:
            if legacy and frame["type"].startswith("session.") and frame["session"].get("turn_detection", {}) is None:
                frame = {**frame, "session": {k: v for k, v in frame["session"].items() if k != "turn_detection"}}
            assert not _unknown_keys(adapter.validate_python(frame)), frame


def check_gemini(received, sent):
    from google.genai import types

    for frame in received:
        if "setup" in frame:
            # Valid on the wire, but the SDK's message type has no place for it.
            frame = {"setup": dict(frame["setup"])}
            types.RealtimeInputConfig.model_validate(frame["setup"].pop("realtimeInputConfig", {}))
        types.LiveClientMessage.model_validate_json(orjson.dumps(frame))
    for frame in sent:
        types.LiveServerMessage.model_validate_json(orjson.dumps(frame))


def check_frames(vendor):
    for peer in vendor.connections:
        if vendor.kind.startswith("openai"):
            check_openai(peer.received, peer.sent, legacy=vendor.kind == "openai-legacy")
        elif vendor.kind.startswith("gemini") or vendor.kind == "speko-google":
            check_gemini(peer.received, peer.sent)
