"""The client's requests for a response, and the agent's turns that answer them."""

import asyncio
from collections.abc import Iterable, Iterator

from antiphon.app.server.realtime.user_turns import UserTurns
from antiphon.core.context import Message
from antiphon.runtime.events import Event
from antiphon.runtime.session import Session
from antiphon.transports.realtime.client_events import MAX_EVENT_CHARS, ItemReference, MessageItem, ResponseOptions
from antiphon.transports.realtime.items import Items, text_of
from antiphon.transports.realtime.responses import Ending, Response, Responses
from antiphon.transports.realtime.wire import ProtocolError

MAX_ASIDES = 4
_SETTLE_S = 0.05  # the floor is briefly free between a turn and what follows from it


class Replies:
    def __init__(self, session: Session, responses: Responses, items: Items, turns: UserTurns) -> None:
        # The session goes on by itself after a tool's result or an approval. A client does not know that, and asks.
        self.continuing = False
        self._session = session
        self._responses = responses
        self._items = items
        self._turns = turns
        self._settling: asyncio.TimerHandle | None = None

    def create(self, options: ResponseOptions) -> None:
        responses, turns = self._responses, self._turns
        text_only = "audio" not in options.output_modalities if options.output_modalities else responses.text_only
        response = Response(text_only, options.metadata, aside=options.conversation == "none")
        if response.aside:
            if len(responses.asides) >= MAX_ASIDES:
                raise ProtocolError("rate_limit_exceeded", f"At most {MAX_ASIDES} out-of-band responses run at once.")
            response.request_id = self._request(response, options)
            responses.open(response)
            return
        plain = not (options.instructions or options.input is not None or options.tool_choice == "none")
        unanswered = responses.next or (
            responses.current if responses.current and not responses.current.output else None
        )
        if turns.holding:
            if unanswered:
                responses.close(unanswered, "turn_detected")
            responses.open(response)
            turns.let_go(respond=plain, text_only=text_only)
            if not plain:
                self._request(response, options)
        elif self._already_coming(plain=plain):
            if not responses.current:
                responses.open(response)
        elif unanswered:
            raise ProtocolError("conversation_already_has_active_response", "A response is already on its way.")
        else:
            self._request(response, options)
            responses.open(response)
        self.continuing = turns.unasked = False
        self._settle_soon()

    def cancel(self, response_id: str | None) -> None:
        responses = self._responses
        candidates = [responses.current, *(responses.asides if response_id else ())]
        response = next((each for each in candidates if each and response_id in (None, each.id)), None)
        if response is None:
            raise ProtocolError("response_cancel_not_active", "There is no such response to cancel.")
        response.cancelled = True
        silent = not response.output
        if not (silent and response.aside):
            self._session.interrupt()
        if silent:
            responses.close(response, "client_cancelled")

    def observe(self, event: Event) -> None:
        responses, payload = self._responses, event.payload
        match event.type:
            case "assistant.turn.started":
                responses.begin_turn(payload["response_id"], payload["request_id"], private=payload["private"])
            case "assistant.text.delta":
                responses.add_text(payload["response_id"], payload["text"])
            case "assistant.turn.ended":
                responses.end_turn(payload["response_id"], payload["heard_text"], self._ending(event))
            case "request.settled":
                for response in [each for each in responses.asides if each.request_id == payload["request_id"]]:
                    if not response.output:
                        responses.close(response, "completed" if payload["outcome"] == "heard" else "failed")
            case "usage":
                responses.usage.update({name: payload.get(name, 0) for name in ("input_tokens", "output_tokens")})
            case "user.turn.committed":
                self.continuing = False
            case "approval.resolved":
                self.continuing |= self._turns.unasked
            case "floor.changed" if payload["floor"] == "idle":
                self._settle_soon()
            case "session.ended":
                while unfinished := responses.current or next(iter(responses.asides), None):
                    responses.close(unfinished, "failed")

    def _already_coming(self, *, plain: bool) -> bool:
        """Whether the client is asking for an answer that the session gives, or has given, by itself."""
        if self.continuing:
            return plain or not self._session.idle
        under_way = self._session.floor in ("user", "thinking") and not self._turns.awaiting_request
        return plain and under_way and not self._responses.current

    def _request(self, response: Response, options: ResponseOptions) -> str:
        context = None
        if options.input is not None:
            context = list(self._messages(options.input))
        self._turns.let_go()
        return self._session.reply(
            options.instructions or "",
            private=response.aside,
            text_only=response.text_only,
            allow_tools=not response.aside and options.tool_choice != "none",
            context=context,
        ).id

    def _messages(self, items: Iterable[MessageItem | ItemReference]) -> Iterator[Message]:
        """References are short, so the limit on an event does not bound what they stand for."""
        size = 0
        for item in items:
            message = self._recall(item.id) if isinstance(item, ItemReference) else Message(item.role, item.text)
            if (size := size + len(message.text)) > MAX_EVENT_CHARS:
                raise ProtocolError(
                    "invalid_value", f"The input is over {MAX_EVENT_CHARS} characters.", "response.input"
                )
            yield message

    def _recall(self, item_id: str) -> Message:
        item = self._items.get(item_id)
        if item["type"] != "message":
            raise ProtocolError("invalid_value", "Only messages can be referred to.", "response.input")
        return Message(item["role"], text_of(item))

    def _ending(self, ended: Event) -> Ending:
        if not ended.payload["interrupted"]:
            return "completed"
        # Only now is the interruption known to be real, and a client may drop what it has buffered.
        return "turn_detected" if self._turns.announce_speech() or self._responses.next else "client_cancelled"

    def _settle_soon(self) -> None:
        if self._settling:
            self._settling.cancel()
        if self._responses.current:
            self._settling = asyncio.get_running_loop().call_later(_SETTLE_S, self._settle)

    def _settle(self) -> None:
        """Clients wait for the end of a response, so one in which nothing will be said must end too."""
        response = self._responses.current
        if response and not response.output and self._session.floor == "idle":
            self._responses.close(response, "completed")
