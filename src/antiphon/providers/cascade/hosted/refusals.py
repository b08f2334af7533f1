"""Sorts a server's refusals into those worth another try and those that need the user."""

from antiphon.errors import ProviderError
from antiphon.providers.cascade.hosted.settings import Hosted

_NO_CREDIT = (b"insufficient_quota", b"credit_balance_exhausted", b"billing_hard_limit_reached")


def refusal(settings: Hosted, status: int, body: bytes) -> ProviderError:
    """The server's own text is left out, because it can quote the key or what the user said."""
    server = settings.server
    if status in (401, 403) or b"invalid_api_key" in body:
        return ProviderError(f"{server} refused the key. Check api_key.", retryable=False, code="auth")
    if status == 402 or any(code in body for code in _NO_CREDIT):
        return ProviderError(f"The quota at {server} is used up. Add credit there.", retryable=False, code="quota")
    if status == 404 or b"model_not_found" in body:
        message = f'{server} has no model "{settings.model}" on this route. Check model and base_url.'
        return ProviderError(message, retryable=False, code="model")
    if status in (408, 409, 429) or status >= 500:
        return ProviderError(f"{server} is busy or down (HTTP {status}). Try again later.", retryable=True, code="busy")
    message = f'{server} rejected a request for "{settings.model}" (HTTP {status}). Check that part\'s settings.'
    return ProviderError(message, retryable=False, code="rejected")


def unreachable(settings: Hosted, cause: Exception) -> ProviderError:
    message = f"No answer from {settings.server} ({type(cause).__name__}). Check base_url and the server."
    return ProviderError(message, retryable=True, code="connection")


def garbled(settings: Hosted) -> ProviderError:
    message = f"{settings.server} did not answer in the expected format. Check base_url and the part's type."
    return ProviderError(message, retryable=True, code="protocol")
