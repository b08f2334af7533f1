"""What adapters need of a network. Stand-ins offer it too, so that a call can run in memory and on virtual time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from yarl import URL

from antiphon.providers.network.frames import Json


@dataclass(frozen=True, slots=True, repr=False)
class Target:
    """Any of the three may hold a credential, so it has no repr."""

    url: URL
    headers: Mapping[str, str] = field(default_factory=dict)
    protocols: Sequence[str] = ()


def fits_a_header(credential: str) -> bool:
    return credential.isascii() and credential.isprintable()


class Refused(Exception):
    """The server answered an upgrade or a request with something other than success."""

    def __init__(self, status: int, body: str = "", retry_after_s: float = 0.0) -> None:
        super().__init__(status)
        self.status, self.body, self.retry_after_s = status, body, retry_after_s


class Closed(Exception):
    """The connection is gone. Code 1006 means that there was no close frame."""

    def __init__(self, code: int = 1006, reason: str = "") -> None:
        super().__init__(code)
        self.code, self.reason = code, reason


class Socket(Protocol):
    """`send` and `receive` raise `Closed`."""

    async def send(self, frame: bytes, *, binary: bool = False) -> None: ...

    async def receive(self) -> str | bytes: ...

    async def close(self) -> None: ...


class Network(Protocol):
    """Both methods raise `Refused` or `Closed`."""

    async def dial(self, target: Target) -> Socket: ...

    async def post(self, target: Target, body: Json) -> bytes: ...
