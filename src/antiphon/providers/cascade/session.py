"""One call on a cascade. It keeps no history, and leaves turns to the runtime."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial

from antiphon.core.context import ContextItem, Message
from antiphon.ports.models import LanguageModel, Prompt, Recogniser, Speaker, StreamingRecogniser
from antiphon.ports.provider import (
    Emit,
    Features,
    Heard,
    ResponseRequest,
    Route,
    SessionInfo,
    SessionSettings,
    ToolCall,
)
from antiphon.providers.cascade.chain import GENERATION, RECOGNITION, SYNTHESIS, Chain
from antiphon.providers.cascade.hearing import Hearing
from antiphon.providers.cascade.metering import metered_reply
from antiphon.providers.cascade.prompting import awaits_answer, join, shape
from antiphon.providers.cascade.response import Responses, Words, fixed_words
from antiphon.words.approval import judge_reply

FEATURES = Features(truncate=True, delete_item=True, out_of_band=True, verbatim=True, stateless=True)


@dataclass(frozen=True, slots=True)
class Parts:
    """Each sequence holds the chosen part, then its backups."""

    stt: Sequence[Recogniser]
    llm: Sequence[LanguageModel]
    tts: Sequence[Speaker]
    routes: Mapping[Route, Sequence[LanguageModel]] = field(default_factory=dict)

    def models_for(self, route: Route) -> Sequence[LanguageModel]:
        return self.routes.get(route, self.llm)


class CascadeSession:
    def __init__(self, name: str, model: str, parts: Parts, settings: SessionSettings, emit: Emit) -> None:
        features = replace(FEATURES, listens_always=isinstance(parts.stt[0], StreamingRecogniser))
        self.info = SessionInfo(name, model, settings.input_rate, "core", features)
        self._parts = parts
        self._settings = settings
        self._emit = emit
        self._hearing = Hearing(Chain(RECOGNITION, parts.stt, emit), settings, emit)
        self._models = Chain(GENERATION, parts.models_for(settings.route), emit)
        self._responses = Responses(Chain(SYNTHESIS, parts.tts, emit), emit)
        # The best guess at how the next prompt will begin. It is only ever used for priming.
        self._expected: list[ContextItem] = []
        self._unsettled: dict[str, ResponseRequest] = {}

    def send_audio(self, pcm: bytes) -> None:
        self._hearing.push(pcm)

    def begin_turn(self, turn_id: str) -> None:
        self._hearing.begin(turn_id)
        self._models.preferred.prime(Prompt(*shape(self._settings.instructions, self._expected), self._settings.tools))

    def preview_turn(self, turn_id: str, revision: int) -> None:
        self._hearing.preview(turn_id, revision)

    def commit_turn(self, turn_id: str) -> None:
        self._hearing.commit(turn_id)

    def discard_turn(self, item_id: str) -> None:
        self._hearing.discard(item_id)

    def create_response(self, request: ResponseRequest) -> None:
        if not request.private:
            self._unsettled[request.response_id] = request
        words = partial(self._generate, request) if request.say is None else partial(fixed_words, request.say)
        self._responses.start(request, self._settings, words)

    def cancel_response(self, response_id: str) -> None:
        self._responses.cancel(response_id)

    def settle_response(self, heard: Heard) -> None:
        request = self._unsettled.pop(heard.response_id, None)
        if request and heard.text:
            self._expected = [*(request.context or self._expected), Message("assistant", heard.text)]

    def replay(self, context: Sequence[ContextItem]) -> None:
        self._expected = list(context)

    def add_message(self, message: Message) -> None:
        """The next request's context carries it."""

    def send_tool_result(self, call: ToolCall, output: str) -> None:
        """The next request's context carries it."""

    def update(self, settings: SessionSettings) -> None:
        if settings.route != self._settings.route:
            self._models = Chain(GENERATION, self._parts.models_for(settings.route), self._emit)
        self._settings = self._hearing.settings = settings

    async def close(self) -> None:
        await self._responses.close()
        await self._hearing.close()

    async def _generate(self, request: ResponseRequest) -> Words:
        context = list(request.context)
        if rest := self._responses.remainders.after(context):
            if self._accepts_offer(request):
                yield rest
                return
            context.append(Message("system", f"If the user wants the rest of your last answer, it is: {rest}"))
        if not awaits_answer(context):
            context.append(Message("system", request.instructions or "It is your turn to speak."))
        instructions = join(self._settings.instructions, request.instructions)
        tools = self._settings.tools if request.allow_tools else ()
        written: list[str] = []

        def attempt(model: LanguageModel) -> Words:
            # What a failed model wrote may have been heard already, so its backup must not start again.
            so_far = "".join(written)
            resume = [Message("assistant", so_far), Message("system", "Carry on from your very last word.")]
            shaped = shape(instructions, context + resume if so_far.strip() else context)
            return metered_reply(model, Prompt(*shaped, tools, request.speculative), self._emit)

        async with aclosing(self._models.stream(attempt)) as items:
            async for item in items:
                if isinstance(item, str):
                    written.append(item)
                yield item

    def _accepts_offer(self, request: ResponseRequest) -> bool:
        last = request.context[-1]
        if request.instructions or not isinstance(last, Message) or last.role != "user":
            return False
        return judge_reply(last.text, language=request.language or self._settings.language or "en") == "yes"
