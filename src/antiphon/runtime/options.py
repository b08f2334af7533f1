"""What a session is built from, beside its agent and its transport."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from antiphon.agent.agent import Agent
from antiphon.ports.models import Speaker, SpeechDetector, TurnDetector
from antiphon.ports.provider import Provider, TurnControl
from antiphon.ports.store import Store


@dataclass(frozen=True, slots=True)
class Flags:
    """Optional mechanisms, each of which can be turned off to measure what it brings."""

    speculation: bool = True
    semantic_end_of_turn: bool = True
    backchannels: bool = True
    echo_cancellation: bool = True
    holding_phrases: bool = True
    summaries: bool = True


@dataclass(frozen=True, slots=True)
class Services:
    """Shared by all the calls of a process."""

    providers: Sequence[Provider]  # the chosen one, then its fallbacks
    speech_detector: SpeechDetector
    turn_detector: TurnDetector
    store: Store
    speaker: Speaker | None = None  # for exact words, where the provider has no synthesiser
    turn_control: TurnControl | None = None
    flags: Flags = field(default_factory=Flags)
    prices: Mapping[str, float] = field(default_factory=dict)  # for one unit of each field of `Usage`
    served: Agent | None = None  # the agent in which recovery looks tools up
    providers_for: Callable[[Agent], Sequence[Provider]] | None = None  # for a handover to an agent that names its own
