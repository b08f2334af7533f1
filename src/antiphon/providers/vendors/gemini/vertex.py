"""Tokens for Vertex from Google's default credentials. Each lasts an hour, so a server must renew them."""

import asyncio
from typing import Any

from antiphon.errors import ProviderError
from antiphon.extras import missing_extra

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class VertexTokens:
    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._credentials: Any = None
        self._renewing = asyncio.Lock()

    async def current(self) -> str:
        async with self._renewing:
            if not (self._credentials and self._credentials.valid):
                await asyncio.to_thread(self._renew)
        return str(self._credentials.token)

    def _renew(self) -> None:
        try:
            import google.auth
            from google.auth.exceptions import GoogleAuthError, TransportError
            from google.auth.transport.requests import Request
        except ImportError:
            message = missing_extra("vertex", f"Provider {self._provider!r}, which has no api_key,")
            raise ProviderError(message, retryable=False, code="auth") from None
        try:
            self._credentials = self._credentials or google.auth.default(_SCOPES)[0]
            self._credentials.refresh(Request())
        except GoogleAuthError as error:
            message = (
                f"Provider {self._provider!r} got no token from Google ({type(error).__name__}). "
                "Check GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login"
            )
            passing = isinstance(error, TransportError) or error.retryable
            raise ProviderError(message, retryable=passing, code="connection" if passing else "auth") from None
