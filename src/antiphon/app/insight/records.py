"""What is known of one call, turn by turn. It holds no words. Times named `at_ms` count from the session's start."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class ToolRun:
    call_id: str
    name: str
    at_ms: int
    wait_ms: int | None = None
    status: str | None = None


@dataclass(slots=True)
class Response:
    id: str
    kind: str
    at_ms: int  # its first audio, or for a text its release
    ended_at_ms: int | None = None
    wait_ms: int | None = None
    stages: dict[str, int] = field(default_factory=dict)
    stops_ms: list[int] = field(default_factory=list)
    paused: bool = False
    stopped_at_ms: int = 0  # the last of those stops
    interrupted: bool = False
    generated_ms: int = 0
    heard_ms: int = 0


@dataclass(slots=True)
class Turn:
    """What the user said once, and all that followed. What comes before their first words has no id."""

    id: str | None
    at_ms: int
    speech_ended_at_ms: int | None = None
    typed: bool = False
    end_of_turn_ms: int | None = None
    wait_ms: int | None = None
    stages: dict[str, int] = field(default_factory=dict)  # they add up to `wait_ms`
    holding_wait_ms: int | None = None
    repair: bool = False
    cut_off: bool = False
    breaches: list[str] = field(default_factory=list)
    responses: list[Response] = field(default_factory=list)
    tools: list[ToolRun] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)
    cost: float = 0.0
