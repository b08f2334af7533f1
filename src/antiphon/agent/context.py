"""What a tool knows about the call that it serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from antiphon.errors import ToolError


@dataclass(frozen=True, slots=True)
class ToolContext:
    """Comes from the call's authentication and the runtime. Nothing that is said or generated can change it."""

    principal: str
    verified: bool = False
    operation_id: str = ""  # the same on every attempt: pass it to the backend as the idempotency key
    call_id: str = ""  # the model's id for this use of the tool
    session_id: str = ""
    session: Any = None  # the live `Session`, or None during recovery
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    def secret(self, name: str) -> str:
        """One of the agent's secrets, or one that the caller entered. It is scrubbed from results and errors."""
        if name not in self.secrets:
            raise ToolError(f"The secret '{name}' is not set.")
        return self.secrets[name]
