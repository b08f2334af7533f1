"""Who is calling, and how the call went."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from antiphon.agent.consent import ConsentKind
from antiphon.core.context import Entry
from antiphon.ports.provider import Usage


def anonymous_principal() -> str:
    return f"anonymous:{uuid.uuid4().hex}"


@dataclass(frozen=True, slots=True)
class Call:
    """What the transport's authentication established. Nothing said in the call can change it."""

    principal: str = field(default_factory=anonymous_principal)
    verified: bool = False
    profile: str | None = None
    channel: str = "text"
    caller_id: str | None = None  # a hint, never an identity
    consents: Collection[ConsentKind] = ()  # given before the call, on a web page for example
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CallResult:
    session_id: str
    call: Call
    reason: str
    duration_s: float
    transcript: Sequence[Entry]
    usage: Usage
