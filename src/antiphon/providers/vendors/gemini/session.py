"""What is sent to Gemini Live, and when.

Any content cuts off a reply and any tool response starts one. So text, notes and results wait here until the model is
free, and a result that would start a reply waits for a request.

Under core turn control, only `activityEnd` gets a turn transcribed, and it also starts a reply. That early reply is
held until a request claims it, and is withdrawn if anything else comes first.
"""

from collections.abc import Sequence

from antiphon.core.context import ContextItem, Message, ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    Features,
    Heard,
    SessionSettings,
    ToolCall,
    TurnControl,
)
from antiphon.providers.network.client import Closed
from antiphon.providers.network.frames import Json, given, to_base64
from antiphon.providers.vendors.gemini.replies import Replies, Reply
from antiphon.providers.vendors.gemini.setup import (
    GeminiSettings,
    awaits_history,
    declare_tools,
    family_of,
    setup_message,
)
from antiphon.providers.vendors.shared.connection import CANCEL_LIMIT_S, Opening, remember
from antiphon.providers.vendors.shared.provider import describe_session
from antiphon.providers.vendors.shared.wording import YOUR_TURN, heard_note, instructions_for, system_note, tool_note

TURN_CONTROLS: Sequence[TurnControl] = ("provider", "core")
FEATURES = Features()
START_LIMIT_S = 9.0  # a turn can be swallowed with no event at all
_ROUND_TRIP_S = 1.0  # an interruption this soon after a note is taken to be its effect
_AUDIO = b'{"realtimeInput":{"audio":{"mimeType":"audio/pcm;rate=16000","data":"%b"}}}'
_RESUMED = Message("system", "The conversation goes on from here. Wait for the user to speak.")
_WITHDRAWN = Message("system", "The last note on what to say is withdrawn.")
_GO_ON = Message("system", YOUR_TURN)
_PRIVATE = Message(
    "system", "Your last words were a private notice, not part of the conversation. Do not refer to them."
)


class GeminiSession(Replies):
    lifetime_s = 600.0

    def __init__(self, opening: Opening, config: GeminiSettings) -> None:
        super().__init__(opening, describe_session(opening, 16_000, TURN_CONTROLS, FEATURES))
        self._config = config
        self._family = family_of(opening.model)
        self.thinks = self._family.thinking == "always"
        self._early: Reply | None = None  # to the last turn, and waiting for a request
        self._delivered: dict[str, str] = {}
        self._seeding = awaits_history(config, self._family, opening.settings)
        self._user_speaking = False
        self._activity_open = False
        if config.vertex and self._family.updates_on_vertex:
            self.update = self._update  # a capability is detected by its attribute

    def send_audio(self, pcm: bytes) -> None:
        if pcm:
            self._end_seeding()
            self._send_encoded(_AUDIO % to_base64(pcm))

    def replay(self, context: Sequence[ContextItem]) -> None:
        for item in context:
            if isinstance(item, ToolExchange):
                remember(self._delivered, item.call_id, item.output)
        if not (self._family.takes_content or self._config.vertex or self._seeding):
            self._unsent.extend(context)  # it began after this connection opened, so it goes with the next text
        elif turns := _turns(context):
            ending = [] if turns[-1]["role"] == "user" else _turns([_RESUMED])  # some models want a user's turn last
            self._send({"clientContent": {"turns": turns + ending, "turnComplete": self._seeding}})
            self._seeding = False

    def add_message(self, message: Message) -> None:
        self._unsent.append(message)
        self._advance()

    def send_tool_result(self, call: ToolCall, output: str) -> None:
        if self._delivered.get(call.call_id) != output:
            remember(self._delivered, call.call_id, output)
            self._unsent.append(ToolExchange(call.call_id, call.name, call.arguments, output))
        self._advance()

    def cancel_response(self, response_id: str) -> None:
        reply = self._responses.get(response_id)
        if reply is None or reply.status or reply.cancelled:
            return
        reply.cancelled = True
        if reply in self._waiting:
            self._waiting.remove(reply)
            self._finish(reply, "cancelled")
        elif reply is not self._generated and self._family.takes_content:
            # Where nothing can stop the reply, it is only muted, and holds the floor until it ends.
            self._send({"clientContent": {"turnComplete": False}})
            self._after(reply, CANCEL_LIMIT_S, lambda: self._finish(reply, "cancelled"))

    def settle_response(self, heard: Heard) -> None:
        """Nothing can be taken out of the context, so the model is told what to disregard."""
        reply = self._responses.pop(heard.response_id, None)
        if reply is None:
            return
        if not reply.spoke:
            if reply.instructed and not reply.started:
                self.add_message(_WITHDRAWN)
        elif reply.private:
            self.add_message(_PRIVATE)
        elif not heard.whole:
            self.add_message(Message("system", heard_note(heard, reply.text)))

    def discard_turn(self, item_id: str) -> None:
        self._forget_user_turn(item_id)
        self._user_speaking = False
        self._advance()
        self._withdraw_early_reply()

    def _begin_turn(self, turn_id: str) -> None:
        self._end_seeding()
        self._open_user_turn(turn_id)
        self._user_speaking = True
        self._forget_timer("continuation")
        self._drop_blocking_calls()
        if not self._activity_open:
            self._activity_open = True
            self._send({"realtimeInput": {"activityStart": {}}})
        self._advance()

    def _commit_turn(self, turn_id: str) -> None:
        if self._user_speaking:
            self._user_speaking = False
            self._end_user_turn()
            self._advance()

    def _update(self, settings: SessionSettings) -> None:
        instructions, tools = {"parts": [{"text": settings.instructions}]}, declare_tools(settings.tools, self._family)
        self._send({"contextUpdate": {"systemInstruction": instructions, "tools": {"tools": tools}}})

    def _on_open(self) -> None:
        detect_turns = self.info.turn_control == "provider"
        self._send(setup_message(self._config, self.info.model, self._settings, detect_turns=detect_turns))

    def _end_seeding(self) -> None:
        if self._seeding:
            self._seeding = False
            self._send({"clientContent": {"turnComplete": True}})

    def _advance(self) -> None:
        if self._early:
            self._decide_early_reply(self._early)
        if self._end or self._reply or "continuation" in self._timers:
            return
        if self._waiting and not self._user_speaking:
            self._ask(self._waiting.popleft())
        elif self._activity_open and not self._user_speaking:
            self._early = self._new_response()
            self._early.held = []
            self._ask(self._early)
        elif self._family.takes_content:
            self._add_quietly()

    def _ask(self, reply: Reply) -> None:
        self._reply = reply
        stall = self._failures.error("did not begin a response", code="stalled")
        self._after(reply, START_LIMIT_S, lambda: self._finish(reply, "failed", stall))
        instructions = instructions_for(reply.request, "") if reply.request else ""
        reply.instructed = bool(instructions)
        self._prompt(reply, instructions)

    def _on_unasked(self, reply: Reply) -> None:
        """A reply that the server began without a result that is waiting here is hidden, and made again with it."""
        if self._has_results:
            reply.held, reply.cancelled = [], True
            self._drop_blocking_calls()
            self._prompt(reply, "")
        elif informing := self._timers.get("informing"):
            # It may have crossed a result on its way there, which will then cut it off.
            reply.held = []
            self._after("informing", informing.when() - self._loop.time(), lambda: self._release(reply))

    @property
    def _has_results(self) -> bool:
        return any(isinstance(item, ToolExchange) for item in self._unsent)

    def _decide_early_reply(self, early: Reply) -> None:
        request = self._waiting[0].request if self._waiting else None
        special = request and (request.text_only or instructions_for(request, ""))
        outdated = self._user_speaking or self._unsent
        if special or outdated or early.status in ("cancelled", "failed"):
            self._withdraw_early_reply()
        elif request:
            self._waiting.popleft()
            del self._responses[early.id]
            self._early = None
            early.id, early.request, self._responses[request.response_id] = request.response_id, request, early
            self._release(early)

    def _withdraw_early_reply(self) -> None:
        if early := self._early:
            self._early = None
            if early.calls:
                self._drop_blocking_calls()
            self.cancel_response(early.id)
            self.settle_response(Heard(early.id, 0, "", whole=False))

    def _unanswered_calls(self) -> bool:
        """Whether the model is blocked on more than what is waiting to be sent."""
        return not self.thinks and any(
            call.open and call_id not in self._delivered for call_id, call in self._calls.items()
        )

    def _is_awaited(self, item: ContextItem) -> bool:
        call = self._calls.get(item.call_id) if isinstance(item, ToolExchange) else None
        return call is not None and call.open

    def _add_quietly(self) -> None:
        # Content would cancel a blocking call, so it waits for that call's result or cancellation.
        if self.thinks and not self._config.vertex:
            self._answer_calls("SILENT")
        elif any(call.open for call in self._calls.values()):
            return
        if self._has_results:
            self._after("informing", _ROUND_TRIP_S, lambda: None)
        if self._unsent:
            self._send_content(complete=False)
            self._after("noted", _ROUND_TRIP_S, lambda: None)

    def _prompt(self, reply: Reply, instructions: str) -> None:
        """Send all that is waiting, in such a way that exactly one reply follows."""
        self._end_seeding()
        if instructions:
            self._unsent.append(Message("system", instructions))
        # What was said for the agent while it waited rides with the results, as content would cancel the calls.
        said = [item for item in self._unsent if isinstance(item, Message) and item.role == "assistant"]
        results = sum(map(self._is_awaited, self._unsent))
        if 0 < results == len(self._unsent) - len(said) and not (self._activity_open or self._unanswered_calls()):
            self._answer_calls("WHEN_IDLE", said=" ".join(message.text for message in said))
            self._unsent.clear()
            return
        self._drop_blocking_calls()
        reply.cuts_turn = self._turn_open and not reply.hidden
        if not self._activity_open:
            if not (self._unsent or self._prompted):
                self._unsent.append(_GO_ON)
            self._send_content(complete=True)
            return
        if self._unsent:
            self._send_content(complete=False)
        self._activity_open = False
        self._send({"realtimeInput": {"activityEnd": {}}})

    def _answer_calls(self, scheduling: str, *, said: str = "") -> None:
        responses: list[Json] = []
        for item in list(self._unsent):
            if isinstance(item, ToolExchange) and self._is_awaited(item):
                self._unsent.remove(item)
                call = self._calls[item.call_id]
                call.open, call.answer = False, item
                # Google's guide puts the scheduling inside the response, and its reference beside it.
                timing = {"scheduling": scheduling} if self.thinks else {}
                response = {"output": item.output or "Done.", **timing}  # an empty result is retried by the model
                responses.append(given(id=call.wire_id or None, name=item.name, response=response) | timing)
        if responses:
            responses[0]["response"] |= given(you_said_meanwhile=said or None)
            self._send({"toolResponse": {"functionResponses": responses}})

    def _send_content(self, *, complete: bool) -> None:
        turns = _turns(self._unsent)
        self._unsent.clear()
        if self._family.takes_content:
            self._prompted = turns[-1]["role"] == "user" if turns else self._prompted
            self._send({"clientContent": given(turns=turns or None, turnComplete=complete)})
        else:
            said = [(turn["role"], turn["parts"][0]["text"]) for turn in turns]
            lines = [text if role == "user" else system_note(f"You said: {text}") for role, text in said]
            self._send({"realtimeInput": {"text": "\n".join(lines)}})

    def _closed_error(self, closure: Closed) -> ProviderError:
        # Failures come as close frames. A refused setup would only be refused again; later, a new connection helps.
        if self._is_ready:
            starved = closure.code == 1008 and self.info.turn_control == "core" and not self._activity_open
            return self._failures.closed(closure, "idle" if starved else "connection")
        return self._failures.closed(closure, {1007: "invalid", 1008: "model"}.get(closure.code, "connection"))


def _turns(items: Sequence[ContextItem]) -> list[Json]:
    """There is no system role outside Vertex, and calls are not known to be accepted as history."""
    turns = []
    for item in items:
        if isinstance(item, ToolExchange):
            role, text = "user", tool_note(item)
        elif item.role == "system":
            role, text = "user", system_note(item.text)
        else:
            role, text = "model" if item.role == "assistant" else "user", item.text
        if text:
            turns.append({"role": role, "parts": [{"text": text}]})
    return turns
