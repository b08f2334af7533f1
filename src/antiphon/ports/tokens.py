"""Expiring bearer tokens that every worker can check: client secrets, stream tokens and resume tokens."""

from collections.abc import Mapping
from typing import Any, Protocol


class Tokens(Protocol):
    """Only a token's hash is stored. Its claims are stored as they are, as JSON, until it expires."""

    async def issue(
        self, kind: str, claims: Mapping[str, Any], *, ttl_s: float, single_use: bool = False, prefix: str = ""
    ) -> str:
        """Mint a URL-safe token that only `redeem` with the same kind accepts."""

    async def redeem(self, kind: str, token: str) -> Mapping[str, Any] | None:
        """Its claims, or None if it is unknown, expired or spent. Of racing workers, one gets a single-use token."""

    async def extend(self, kind: str, token: str, *, ttl_s: float) -> bool:
        """Make a token that is still good expire `ttl_s` from now."""

    async def revoke(self, token: str) -> None: ...
