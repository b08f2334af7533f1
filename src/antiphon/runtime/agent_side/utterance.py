"""One response in the runtime: its words, its audio, and when each stage of it was done."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from antiphon.core import inputs
from antiphon.core.alignment import Alignment
from antiphon.core.commands import Purpose
from antiphon.ports import provider
from antiphon.runtime.agent_side.playout import Playout
from antiphon.runtime.requests import Request


@dataclass(slots=True)
class Utterance:
    id: str
    purpose: Purpose
    request: Request
    playout: Playout
    requested_ms: int
    alignment: Alignment = field(default_factory=Alignment)
    guards: int = 0  # checks that must pass before any of it is heard or done
    held_for_verifier: bool = False
    held_calls: list[provider.ToolCall] = field(default_factory=list)
    called_tools: bool = False
    delays_microphone: bool = False
    status: inputs.GenerationStatus | None = None
    generated: bool = False  # it has ended and passed its guards, and the core has been told
    released: bool = False
    paused_ms: int | None = None
    announced: bool = False
    watch: asyncio.TimerHandle | None = None
    caption: str = ""
    answers_ms: int | None = None  # when the speech that it answers ended
    first_text_ms: int | None = None
    first_audio_ms: int | None = None
    started_ms: int | None = None

    def heard_text(self, *, whole: bool) -> str:
        if self.request.text_only or (whole and self.playout.generated_ms):
            return self.alignment.text.strip() if self.announced else ""
        return self.alignment.text_at(self.playout.heard_ms)

    @property
    def is_empty(self) -> bool:
        return not (self.alignment.text.strip() or self.playout.generated_ms or self.called_tools)

    @property
    def paused(self) -> bool:
        return self.paused_ms is not None

    @property
    def estimated(self) -> bool:
        return self.playout.estimated and self.playout.sent_ms > 0

    def stages(self, transcribed_ms: int | None) -> dict[str, int]:
        """The wait from the end of speech, split where each stage had done its part. The stages add up to it."""
        since_ms, started_ms = self.answers_ms or 0, self.started_ms or 0
        moments = {
            "recognition": transcribed_ms,
            "decision": self.requested_ms,
            "model": self.first_text_ms,
            "synthesis": self.first_audio_ms,
            "end_of_turn": started_ms,
        }
        stages = {}
        for stage, at_ms in moments.items():
            stages[stage] = min(max(at_ms or since_ms, since_ms), started_ms) - since_ms
            since_ms += stages[stage]
        return stages

    def summary(self, heard_text: str, origin: float, *, whole: bool) -> dict[str, Any]:
        """Its wait is the listener's: it runs to the first sound that was acknowledged, where any was."""
        playout, heard_from, answers_ms = self.playout, self.playout.first_heard_at, self.answers_ms
        return {
            "response_id": self.id,
            "kind": self.purpose,
            "generated_text": self.alignment.text.strip(),
            "heard_text": heard_text,
            "interrupted": not whole,
            "estimated": self.estimated,
            "generated_ms": playout.generated_ms,
            "sent_ms": playout.sent_ms,
            "heard_ms": playout.heard_ms,
            "wait_ms": round((heard_from - origin) * 1000) - answers_ms if heard_from and answers_ms else None,
            "private": self.request.private,
        }
