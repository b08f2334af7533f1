"""A server for Gemini Live. As on the real one, a broken rule closes the connection."""

import asyncio
import base64

import orjson

from antiphon.providers.network.frames import Json
from antiphon.providers.vendors.shared.connection import new_id
from antiphon.testing.vendors.peer import CHUNK_S, Item, Observed, Peer
from antiphon.testing.vendors.script import Call, Reply, Script


class GeminiPeer(Peer):
    input_rate = 16_000

    def __init__(self, script: Script, observed: Observed) -> None:
        super().__init__(script, observed)
        self._model = ""
        self._detects = True
        self._seeding = False
        self._conversing = False
        self._in_activity = False
        self._turn: asyncio.Task[None] | None = None
        self._transcribed_at = 0.0
        self._blocked_on: list[Item] = []
        self._blocking = True
        self._cancelled: set[str] = set()  # names of tools

    @property
    def _vertex(self) -> bool:
        return self._model.startswith("projects/")

    def expire(self) -> None:
        self.close(1011, "Deadline expired before operation could complete.")

    def go_away(self, in_s: float) -> None:
        self.send({"goAway": {"timeLeft": f"{in_s:g}s"}})
        super().go_away(in_s)

    def send_raw(self, data: str | bytes) -> None:
        super().send_raw(data.encode() if isinstance(data, str) else data)  # JSON in binary frames

    def _require(self, rule: object, description: str) -> None:
        if not rule:
            raise ValueError(description)

    def _content(self, **content: object) -> None:
        self.send({"serverContent": content})

    def _handle(self, frame: Json) -> None:
        ((kind, body),) = frame.items()
        self._require((kind == "setup") != bool(self._model), "setup comes first, and once")
        self._require(not self._seeding or kind == "clientContent", "the history has not ended")
        handlers = {
            "setup": self._setup,
            "realtimeInput": self._input,
            "clientContent": self._client_content,
            "toolResponse": self._tool_response,
            "contextUpdate": self._update,
        }
        handlers[kind](body)

    def _setup(self, setup: Json) -> None:
        self._model = model = setup["model"]
        config = setup["generationConfig"]
        thinks = "extended-thinking" in model
        self._require(config["responseModalities"] == ["AUDIO"], "audio is the only modality")
        self._require("3.8" not in model or ("thinkingConfig" in config) == thinks, "thinkingLevel")
        self._require(setup.get("tools") != [], "tools must be omitted if there are none")
        self._seeding = "historyConfig" in setup
        self._require(not (self._seeding and self._vertex), "Vertex has no historyConfig")
        detection = setup.get("realtimeInputConfig", {}).get("automaticActivityDetection", {})
        self._detects = not detection.get("disabled")
        self._silence_ms = detection.get("silenceDurationMs", self._silence_ms)
        if speech := config.get("speechConfig"):
            self.voice = speech["voiceConfig"]["prebuiltVoiceConfig"]["voiceName"]
        self._adopt(setup.get("systemInstruction"), setup.get("tools", []))
        self._require(not (thinks and self._blocking and self.tools), "this model's tools cannot block")
        self.send({"setupComplete": {}})

    def _update(self, update: Json) -> None:
        self._require(self._vertex, "contextUpdate is known only on Vertex")
        self._adopt(update["systemInstruction"], update["tools"]["tools"])

    def _adopt(self, instruction: Json | None, tools: list[Json]) -> None:
        self.instructions = instruction["parts"][0]["text"] if instruction else ""
        declared = [function for tool in tools for function in tool["functionDeclarations"]]
        self.tools = [function["name"] for function in declared]
        default = "NON_BLOCKING" if "3.8" in self._model else "BLOCKING"
        self._blocking = all(function.get("behavior", default) == "BLOCKING" for function in declared)

    def _input(self, body: Json) -> None:
        ((kind, value),) = body.items()
        self._conversing = True
        if kind == "audio":
            self._require(value["mimeType"] == "audio/pcm;rate=16000", "input rate")
            self._require(self._detects or self._in_activity, "audio outside an activity")
            self._listen(value["data"], detect=self._detects)
        elif kind == "text":
            self._interrupt()
            self.items.append(Item("", "user", value))
            if not self._in_activity:
                self._respond()
        else:
            self._require(not self._detects, "activity markers need detection to be off")
            self._require(self._in_activity == (kind == "activityEnd"), "activity markers alternate")
            self._in_activity = not self._in_activity
            (self._speech_started if self._in_activity else self._speech_stopped)()

    def _client_content(self, content: Json) -> None:
        self._require(not (self._conversing and "3.1" in self._model), "this model takes content only at the start")
        self._interrupt()
        for turn in content.get("turns", ()):
            self._require(turn["role"] in ("user", "model"), "role")
            self.items.append(Item("", "user" if turn["role"] == "user" else "assistant", turn["parts"][0]["text"]))
        if content["turnComplete"] and self._seeding:
            self._seeding, self._conversing = False, True
        elif content["turnComplete"]:
            self._require(not self._in_activity, "a turn cannot be completed inside an activity")
            self._respond()

    def _tool_response(self, body: Json) -> None:
        for response in body["functionResponses"]:
            self._require(self._vertex == ("id" not in response), "a response has an id only if its call had")
            waiting = [call for call in self.unanswered if call.name == response["name"]]
            calls = [call for call in waiting if self._vertex or call.call_id == response["id"]]
            if not calls and response["name"] in self._cancelled:
                return  # it crossed the cancellation, and is lost
            self._require(calls, "no call is waiting for this response")
            self.items.append(Item("", None, response["response"]["output"], calls[0].call_id))
            self.observed.results.append((calls[0].call_id, response["response"]["output"]))
        self._blocked_on = [call for call in self._blocked_on if call in self.unanswered]
        if not self._blocked_on and any(one.get("scheduling") != "SILENT" for one in body["functionResponses"]):
            self._respond()

    def _speech_started(self) -> None:
        self._interrupt()

    def _speech_stopped(self) -> None:
        """Nothing is transcribed while an activity is open."""
        self._transcribe()
        self._respond()

    def _transcribe(self) -> None:
        if not self._audio:
            return
        said = self._take_utterance()
        self.items.append(Item("", "user", said.text))
        if said.partial is not None:
            self._content(interimInputTranscription={"text": said.partial})

        def send() -> None:
            for word in said.text.split():
                self._content(inputTranscription={"text": f" {word}"})

        # With no ids on this wire, transcripts can only come in order.
        self._transcribed_at = max(self._transcribed_at + 0.001, self._loop.time() + said.delay_s)
        self.later(self._transcribed_at - self._loop.time(), send)

    def _cancel_calls(self) -> None:
        if self._blocked_on:
            if not self._vertex:
                self.send({"toolCallCancellation": {"ids": [call.call_id for call in self._blocked_on]}})
            self.items = [item for item in self.items if item not in self._blocked_on]
            self._cancelled, self._blocked_on = {call.name for call in self._blocked_on}, []
            self._content(interrupted=True)
            self._content(turnComplete=True)

    def _interrupt(self) -> None:
        self._cancel_calls()
        if turn := self._turn:
            self.observed.cancels.append(self._loop.time())
            if self.script.cancel_delay_s:
                self.later(self.script.cancel_delay_s, lambda: self._cut(turn))
            else:
                self._cut(turn)

    def _cut(self, turn: asyncio.Task[None]) -> None:
        if turn is self._turn:
            self._turn = None
            turn.cancel()
            self._content(interrupted=True)
            self._content(turnComplete=True)

    def _respond(self) -> None:
        self._cancel_calls()
        if self._turn:
            self._cut(self._turn)
        last = self.items[-1].text if self.items and self.items[-1].role == "user" else ""
        note = last[max(0, last.rfind("[Note")) :] if "[Note" in last else ""
        self._turn = self._spawn(self._generate(self._compose(f"{self.instructions}\n\n{note}".strip())))

    async def _generate(self, reply: Reply) -> None:
        await asyncio.sleep(reply.delay_s)
        item, played_at = Item("", "assistant"), self._loop.time()
        for words, pcm in self._chunks(reply):
            if item not in self.items:
                self.items.append(item)
            if words:
                item.text += words
                self._content(outputTranscription={"text": words})
            blob = {"mimeType": f"audio/pcm;rate={self.output_rate}", "data": base64.b64encode(pcm).decode()}
            self._content(modelTurn={"parts": [{"inlineData": blob}]})
            played_at += len(pcm) / 2 / self.output_rate
            await asyncio.sleep(CHUNK_S / reply.speed)
        if reply.calls:
            await self._call(list(reply.calls))
        if not self._blocked_on:
            if item.text:
                self._content(generationComplete=True)
            await asyncio.sleep(played_at - self._loop.time())
            ending = {"turnCompleteReason": "MALFORMED_FUNCTION_CALL"} if reply.error else {}
            usage = {
                "promptTokenCount": 10,
                "responseTokenCount": 20,
                "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 6}],
                "responseTokensDetails": [{"modality": "AUDIO", "tokenCount": 15}],
            }
            self.send({"serverContent": {"turnComplete": True, **ending}, "usageMetadata": usage})
        self._turn = None

    async def _call(self, calls: list[Call]) -> None:
        await asyncio.sleep(sum(call.after_s for call in calls))
        batch = []
        for call in calls:
            arguments = dict(call.arguments)
            item = Item("", None, orjson.dumps(arguments).decode(), call.call_id or new_id("call"), call.name)
            repeated = any(other.call_id == item.call_id for other in self.items)
            if not repeated:
                self.items.append(item)
                self._blocked_on += [item] if self._blocking else []
            if not (repeated and self._vertex):  # with no ids, a repeat would be a second call
                batch.append({"name": call.name, "args": arguments, **({} if self._vertex else {"id": item.call_id})})
        self.send({"toolCall": {"functionCalls": batch}})
