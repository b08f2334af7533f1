"""A server for the wire of items, in OpenAI's current names."""

import asyncio
import base64
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import orjson

from antiphon.providers.network.frames import Json
from antiphon.providers.vendors.shared.connection import new_id
from antiphon.testing.vendors.peer import CHUNK_S, Item, Observed, Peer
from antiphon.testing.vendors.script import Call, Reply, Said, Script

TRANSCRIPTION = "conversation.item.input_audio_transcription"


@dataclass(slots=True)
class _Response:
    id: str
    options: Json
    output: list[Json] = field(default_factory=list)
    task: asyncio.Task[None] | None = None


class ItemPeer(Peer):
    names: ClassVar[Mapping[str, str]] = {}
    unsupported: ClassVar[Sequence[str]] = ()
    assistant_text: ClassVar[str] = "output_text"
    assistant_audio: ClassVar[str] = "output_audio"
    echoes: ClassVar[bool] = True  # a request's metadata, and the event id in an error
    names_calls: ClassVar[bool] = True  # in the event that ends their arguments
    out_of_band: ClassVar[bool] = True
    busy: ClassVar[Json] = {
        "code": "conversation_already_has_active_response",
        "message": "Conversation already has an active response in progress.",
    }

    def __init__(self, script: Script, observed: Observed) -> None:
        super().__init__(script, observed)
        self._detection: Json | None = {"type": "server_vad"}
        self._speech_id = ""
        self._response: _Response | None = None
        self._handlers: dict[str, Callable[[Json], None]] = {
            "session.update": self._update,
            "input_audio_buffer.append": lambda frame: self._listen(frame["audio"], detect=bool(self._detection)),
            "input_audio_buffer.commit": self._commit,
            "input_audio_buffer.clear": lambda frame: self._audio.clear(),
            "conversation.item.create": self._create,
            "conversation.item.delete": self._delete,
            "conversation.item.truncate": self._truncate,
            "response.create": self._request,
            "response.cancel": self._cancel,
        }
        self._event("session.created", session=self._blank_session())

    @abstractmethod
    def _configure(self, session: Json) -> None:
        """Apply an update, or raise."""

    def expire(self) -> None:
        self.error("session_expired", "Your session hit the maximum duration.")
        self.close(1001)

    def error(self, code: str, message: str, **more: object) -> None:
        self._event("error", error={"type": "invalid_request_error", "code": code, "message": message, **more})

    def _blank_session(self) -> Json:
        return {"type": "realtime"}

    def _tool_name(self, tool: Json) -> str:
        return str(tool["name"])

    def _is_busy(self) -> bool:
        return self._response is not None

    def _interrupts(self) -> bool:
        return bool(self._detection and self._detection.get("interrupt_response", True))

    def _usage(self, status: str) -> Json:
        details = {"input_token_details": {"audio_tokens": 6}, "output_token_details": {"audio_tokens": 15}}
        return {"usage": {"input_tokens": 10, "output_tokens": 20, **details}}

    def _preview(self, item_id: str, text: str) -> None:
        self._event(f"{TRANSCRIPTION}.delta", item_id=item_id, delta=text)

    def _transcribe(self, item: Item) -> None:
        usage = {"type": "duration", "seconds": 1.0}
        self._event(f"{TRANSCRIPTION}.completed", item_id=item.id, content_index=0, transcript=item.text, usage=usage)

    def _event(self, kind: str, **fields: object) -> None:
        self.send({"type": self.names.get(kind, kind), "event_id": new_id("event"), **fields})

    def _reject(self, frame: Json, code: str, message: str, **more: object) -> None:
        self.observed.violations.append(f"{frame['type']}: {message}")
        self.error(code, message, **more, **({"event_id": frame.get("event_id")} if self.echoes else {}))

    def _handle(self, frame: Json) -> None:
        if frame["type"] in self._handlers and frame["type"] not in self.unsupported:
            self._handlers[frame["type"]](frame)
        else:
            self._reject(frame, "invalid_value", "Unknown event.")

    def _update(self, frame: Json) -> None:
        session = frame["session"]
        self._configure(session)
        self.instructions = session.get("instructions", self.instructions)
        if "tools" in session:
            self.tools = [self._tool_name(tool) for tool in session["tools"]]
        self._event("session.updated", session=session)

    def _detect(self, detection: Json | None) -> None:
        self._detection = detection
        self._silence_ms = (detection or {}).get("silence_duration_ms", self._silence_ms)

    def _speech_started(self) -> None:
        self._speech_id = new_id("item")
        self._event("input_audio_buffer.speech_started", item_id=self._speech_id, audio_start_ms=0)
        if self._interrupts():
            self._stop("turn_detected")

    def _speech_stopped(self) -> None:
        self._end_turn(self._speech_id, self._take_utterance())

    def _end_turn(self, item_id: str, said: Said) -> None:
        self._event("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=0)
        self._store_speech(item_id, said)
        if self._detection and self._detection.get("create_response", True):
            if self._response:
                self._end(self._response, "cancelled", {"reason": "turn_detected"})
            self._respond({}, self._compose(self.instructions))

    def _commit(self, frame: Json) -> None:
        if self._detection:
            self._reject(frame, "invalid_value", "A commit needs turn detection to be off.")
        elif len(self._audio) < self.input_rate // 5:
            self._reject(frame, "input_audio_buffer_commit_empty", "The buffer holds under 100 ms.")
        else:
            self._store_speech(new_id("item"), self._take_utterance())

    def _store_speech(self, item_id: str, said: Said) -> None:
        item = Item(item_id, "user", said.text)
        self.items.append(item)
        self._event("input_audio_buffer.committed", item_id=item_id)
        wire = {"id": item_id, "type": "message", "role": "user", "content": [{"type": "input_audio"}]}
        self._event("conversation.item.added", item=wire)
        interim = said.text.partition(" ")[0] if said.partial is None else said.partial
        if said.partial is not None:
            self._preview(item_id, interim)

        def transcribe() -> None:
            if said.partial is None:
                self._preview(item_id, interim)
            self._transcribe(item)

        self.later(said.delay_s, transcribe)

    def _find(self, frame: Json, key: str) -> Item | None:
        item = next((item for item in self.items if item.id == frame[key]), None)
        if item is None:
            self._reject(frame, "item_not_found", "There is no such item.")
        return item

    def _create(self, frame: Json) -> None:
        wire = {"id": new_id("item"), **frame["item"]}
        item = Item(wire["id"], wire.get("role"), call_id=wire.get("call_id", ""))
        if wire["type"] == "message":
            (part,) = wire["content"]
            if part["type"] != (self.assistant_text if item.role == "assistant" else "input_text"):
                return self._reject(frame, "invalid_value", "Wrong content type for the role.")
            item.text = part["text"]
        elif wire["type"] == "function_call":
            if len(item.call_id) > 32 or any(other.call_id == item.call_id for other in self.items):
                return self._reject(frame, "invalid_value", "The call id is too long or already used.")
            item.name, item.text = wire["name"], wire["arguments"]
        elif all(call.call_id != item.call_id for call in self.unanswered):
            return self._reject(frame, "invalid_tool_call_id", "No call is waiting for this output.")
        else:
            item.text = wire["output"]
            self.observed.results.append((item.call_id, item.text))
        if "previous_item_id" not in frame:
            self.items.append(item)
        elif previous := self._find(frame, "previous_item_id"):
            self.items.insert(self.items.index(previous) + 1, item)
        return self._event("conversation.item.added", item=wire)

    def _delete(self, frame: Json) -> None:
        if item := self._find(frame, "item_id"):
            self.items.remove(item)
            self._event("conversation.item.deleted", item_id=item.id)

    def _truncate(self, frame: Json) -> None:
        item, end_ms = self._find(frame, "item_id"), frame["audio_end_ms"]
        if item and not 0 < end_ms <= item.audio_ms:
            self._reject(
                frame, "invalid_value", f"Audio content of {item.audio_ms}ms is already shorter than {end_ms}ms"
            )
        elif item:
            words = item.text.split(" ")
            item.text, item.audio_ms = " ".join(words[: round(len(words) * end_ms / item.audio_ms)]), end_ms
            self.observed.truncations.append(end_ms)
            self._event("conversation.item.truncated", item_id=item.id, content_index=0, audio_end_ms=end_ms)

    def _request(self, frame: Json) -> None:
        options = frame.get("response", {})
        if self._is_busy():
            self._reject(frame, **self.busy)
        else:
            instructions = options.get("instructions", self.instructions)
            self._respond(options, self._compose(instructions, tools=options.get("tool_choice") != "none"))

    def _cancel(self, frame: Json) -> None:
        if self._response and frame.get("response_id") in (None, self._response.id):
            self._stop("client_cancelled")
        else:
            self.error("response_cancel_not_active", "Cancellation failed: no active response found")

    def _stop(self, reason: str) -> None:
        if response := self._response:
            self.observed.cancels.append(self._loop.time())
            self.later(self.script.cancel_delay_s, lambda: self._end(response, "cancelled", {"reason": reason}))

    def _respond(self, options: Json, reply: Reply) -> None:
        self._response = response = _Response(new_id("resp"), options)
        self._event("response.created", response=self._describe(response, "in_progress"))
        response.task = self._spawn(self._generate(response, reply))

    def _describe(self, response: _Response, status: str) -> Json:
        metadata = {"metadata": response.options.get("metadata")} if self.echoes else {}
        return {
            "id": response.id,
            "object": "realtime.response",
            "status": status,
            "output": response.output,
            **metadata,
        }

    async def _generate(self, response: _Response, reply: Reply) -> None:
        await asyncio.sleep(reply.delay_s)
        if reply.error:
            return self._end(response, "failed", {"error": {"type": "server_error", "code": reply.error}})
        if reply.text:
            await self._speak(response, reply)
        for call in reply.calls if response.options.get("tool_choice") != "none" else ():
            await self._call(response, call)
        return self._end(response, "completed", None)

    def _add_output(self, response: _Response, item: Item, wire: Json) -> None:
        wire |= {"id": item.id, "status": "in_progress"}
        place = {"response_id": response.id, "output_index": len(response.output)}
        response.output = [*response.output, wire]
        self._event("response.output_item.added", **place, item=dict(wire))
        repeated = item.name and any(other.call_id == item.call_id for other in self.items)
        if not (repeated or (self.out_of_band and response.options.get("conversation") == "none")):
            self.items.append(item)
            self._event("conversation.item.added", item=dict(wire))

    def _end_output(self, response: _Response, status: str) -> None:
        wire, index = response.output[-1], len(response.output) - 1
        wire["status"] = status
        if wire["type"] == "function_call":
            # It fires for a call that was cut short too.
            arguments = wire["arguments"] = wire["arguments"] if status == "completed" else wire["arguments"][:-1]
            ids = {"response_id": response.id, "item_id": wire["id"], "output_index": index, "call_id": wire["call_id"]}
            named = {"name": wire["name"]} if self.names_calls else {}
            self._event("response.function_call_arguments.done", **ids, **named, arguments=arguments)
        self._event("response.output_item.done", response_id=response.id, output_index=index, item=wire)

    async def _speak(self, response: _Response, reply: Reply) -> None:
        item = Item(new_id("item"), "assistant")
        voiced = ["text"] not in (response.options.get("output_modalities"), response.options.get("modalities"))
        content = [{"type": self.assistant_audio if voiced else self.assistant_text}]
        self._add_output(response, item, {"type": "message", "role": "assistant", "content": content})
        place = {"response_id": response.id, "item_id": item.id, "output_index": 0, "content_index": 0}
        kind, audio_bytes = "response.output_audio_transcript" if voiced else "response.output_text", 0
        for words, pcm in self._chunks(reply):
            if words:
                item.text += words
                self._event(f"{kind}.delta", **place, delta=words)
            if voiced:
                audio_bytes += len(pcm)
                item.audio_ms = audio_bytes * 500 // self.output_rate
                self._event("response.output_audio.delta", **place, delta=base64.b64encode(pcm).decode())
                await asyncio.sleep(CHUNK_S / reply.speed)
        self._event(f"{kind}.done", **place, **{"transcript" if voiced else "text": item.text})
        self._end_output(response, "completed")

    async def _call(self, response: _Response, call: Call) -> None:
        arguments, call_id = orjson.dumps(dict(call.arguments)).decode(), call.call_id or new_id("call")
        wire = {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": arguments}
        self._add_output(response, Item(new_id("item"), None, arguments, call_id, call.name), wire)
        await asyncio.sleep(call.after_s)
        self._end_output(response, "completed")

    def _end(self, response: _Response, status: str, details: Json | None) -> None:
        if response is not self._response:
            return
        self._response = None
        if response.task:
            response.task.cancel()
        if response.output and response.output[-1]["status"] == "in_progress":
            self._end_output(response, "incomplete")
        ending = {"status_details": {"type": status, **details}} if details else {}
        self._event("response.done", response=self._describe(response, status) | ending | self._usage(status))
