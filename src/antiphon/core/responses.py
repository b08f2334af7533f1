"""The agent's responses. A response's id is its epoch: only the current one may be heard."""

from dataclasses import dataclass
from typing import Literal

from antiphon.core.commands import (
    EndResponse,
    PauseResponse,
    Purpose,
    ReleaseResponse,
    RequestOutcome,
    RequestResponse,
    ResumeResponse,
    SettleRequest,
)
from antiphon.core.step import Step

_ORDER: dict[Purpose, int] = {"apology": 0, "notice": 1, "phrase": 2, "say": 3, "reply": 3, "announcement": 4}


@dataclass(slots=True)
class Response:
    id: str
    purpose: Purpose
    subject: str | None
    created_ms: int
    results_seen: int  # how many rounds of tool results its model had been given
    generation: Literal["running", "completed", "dropped", "failed", "voiceless"] = "running"
    playback: Literal["held", "silent", "audible", "paused"] = "held"
    false_pauses: int = 0

    @property
    def request_id(self) -> str | None:
        return self.subject if self.purpose in ("reply", "say", "notice", "announcement") else None


@dataclass(frozen=True, slots=True)
class Wish:
    purpose: Purpose
    subject: str | None


REPLY = Wish("reply", None)  # to the conversation as it stands


class Responses:
    """The one response that has the floor, and the speech that waits for it."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self.current: Response | None = None
        self.waiting: list[Wish] = []

    def request(self, wish: Wish, results_seen: int, *, speculative: bool = False) -> Response:
        response = Response(self._step.new_id("resp"), wish.purpose, wish.subject, self._step.now_ms, results_seen)
        self._step.emit(RequestResponse(response.id, wish.purpose, wish.subject, speculative))
        return response

    def release(self, response: Response) -> None:
        assert self.current is None
        self.current = response
        response.playback = "silent"
        self._step.emit(ReleaseResponse(response.id))

    def set_paused(self, paused: bool) -> None:
        response = self.current
        if response is None or paused == (response.playback == "paused"):
            return
        response.playback = "paused" if paused else "silent"
        self._step.emit(PauseResponse(response.id) if paused else ResumeResponse(response.id))

    def end(self, response: Response, outcome: RequestOutcome) -> None:
        if response is self.current:
            self.current = None
        self._step.emit(EndResponse(response.id, whole=outcome == "heard"))
        if response.request_id:
            self._step.emit(SettleRequest(response.request_id, outcome))

    def queue(self, purpose: Purpose, subject: str | None = None) -> None:
        if (wish := Wish(purpose, subject)) not in self.waiting:
            self.waiting.append(wish)
            self.waiting.sort(key=lambda waiting: _ORDER[waiting.purpose])

    def take(self, *purposes: Purpose) -> Wish | None:
        return self.waiting.pop(0) if self.waiting and self.waiting[0].purpose in purposes else None

    def forget_phrases(self) -> None:
        """The core's own phrases are about the moment at which they were queued."""
        self.waiting = [wish for wish in self.waiting if wish.purpose not in ("phrase", "apology")]

    def drop_waiting(self) -> None:
        self.forget_phrases()
        for wish in self.waiting:
            if wish.subject:
                self._step.emit(SettleRequest(wish.subject, "dropped"))
        self.waiting = []
