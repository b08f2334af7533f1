"""Expiring bearer tokens, stored as hashes so that a copy of the database opens nothing."""

import hashlib
import secrets
from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, select, update

from antiphon.store.database import Database
from antiphon.store.schema import tokens


class SqlTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def issue(
        self, kind: str, claims: Mapping[str, Any], *, ttl_s: float, single_use: bool = False, prefix: str = ""
    ) -> str:
        token = prefix + secrets.token_urlsafe(32)
        row = {"digest": _digest(token), "kind": kind, "claims": dict(claims), "single_use": single_use}
        statement = tokens.insert().values(**row, expires_at=self._database.now + ttl_s)
        await self._database.write(lambda connection: connection.execute(statement))
        return token

    async def redeem(self, kind: str, token: str) -> Mapping[str, Any] | None:
        good = self._good(kind, token)
        look = select(tokens.c.claims, tokens.c.single_use).where(good)
        found = await self._database.read(lambda connection: connection.execute(look).first())
        if found is None:
            return None
        spend = delete(tokens).where(good)
        if found.single_use and not await self._database.write(lambda connection: connection.execute(spend).rowcount):
            return None
        return dict(found.claims)

    async def extend(self, kind: str, token: str, *, ttl_s: float) -> bool:
        statement = update(tokens).where(self._good(kind, token)).values(expires_at=self._database.now + ttl_s)
        return bool(await self._database.write(lambda connection: connection.execute(statement).rowcount))

    async def revoke(self, token: str) -> None:
        statement = delete(tokens).where(tokens.c.digest == _digest(token))
        await self._database.write(lambda connection: connection.execute(statement))

    def _good(self, kind: str, token: str) -> ColumnElement[bool]:
        return and_(tokens.c.digest == _digest(token), tokens.c.kind == kind, tokens.c.expires_at > self._database.now)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
