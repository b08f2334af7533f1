"""The application's hooks round the model: before it is asked, and on what it said."""

from collections.abc import Callable

from antiphon.agent.hooks import HookPoint
from antiphon.core.inputs import GenerationEnded
from antiphon.runtime.agent_side.utterance import Utterance
from antiphon.runtime.line import Line

CORRECTION = "Your last answer was wrong: {reason} Say plainly that you were wrong, and correct it."


class Guards:
    """A response with `guards` above zero is neither heard nor acted on. `on_passed` is called when the last lifts."""

    def __init__(self, line: Line, on_passed: Callable[[Utterance], None], correct: Callable[[str], object]) -> None:
        self._line = line
        self._on_passed = on_passed
        self._correct = correct
        self._correcting = False

    def before(self, utterance: Utterance, ask_model: Callable[[], None]) -> None:
        """A vendor that replies by itself cannot be kept from it, so there the reply is only held."""
        line = self._line
        if utterance.request.say is not None:
            ask_model()
            return
        utterance.guards = utterance.held_for_verifier = any(hook.hold for hook in line.agent.hooks)
        if line.has_hooks(HookPoint.PRE_MODEL):
            utterance.guards += 1
            line.spawn(self._check_before(utterance, ask_model))
        else:
            ask_model()

    def after(self, utterance: Utterance) -> None:
        if utterance.request.say is None and self._line.has_hooks(HookPoint.POST_MODEL):
            self._line.spawn(self._check_after(utterance))

    async def _check_before(self, utterance: Utterance, ask_model: Callable[[], None]) -> None:
        denial = await self._line.run_hooks(HookPoint.PRE_MODEL, context=self._line.context())
        self._decide(utterance, denial)
        if denial is None:
            ask_model()

    async def _check_after(self, utterance: Utterance) -> None:
        denial = await self._line.run_hooks(HookPoint.POST_MODEL, text=utterance.alignment.text)
        unheard = utterance.started_ms is None and not utterance.request.text_only
        if utterance.held_for_verifier or (denial is not None and unheard):
            self._decide(utterance, denial)
            return
        # One correction is never followed by another, or a verifier that always fails would never let go.
        self._correcting = denial is not None and not self._correcting
        if denial is not None:
            self._line.submit(GenerationEnded(utterance.id, "cancelled"))
        if self._correcting:
            self._correct(CORRECTION.format(reason=denial))

    def _decide(self, utterance: Utterance, denial: str | None) -> None:
        if denial is not None:
            self._line.submit(GenerationEnded(utterance.id, "vetoed"))
            return
        utterance.guards -= 1
        if not utterance.guards:
            self._on_passed(utterance)
