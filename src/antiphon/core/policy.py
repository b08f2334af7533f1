"""The choices that one call is run under."""

from dataclasses import dataclass

from antiphon.core.commands import Purpose


@dataclass(frozen=True, slots=True)
class Policy:
    speculation: bool = True
    backchannels: bool = True
    interruptible: bool = True
    holding_phrases: bool = True
    tool_rounds: int = 8
    idle_prompt_ms: int | None = None
    idle_end_ms: int | None = None
    first_serial: int = 1  # a reopened session goes on from here, so that its ids stay unique

    def protects(self, purpose: Purpose) -> bool:
        """Is such a response played to its end, whatever the user says meanwhile?"""
        return purpose == "notice" or not self.interruptible
