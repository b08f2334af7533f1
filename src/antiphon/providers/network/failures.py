"""Sorts what a vendor says went wrong into what is worth retrying and what is not."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from antiphon.errors import ProviderError
from antiphon.providers.network.client import Closed, Json, Refused

_MAX_DETAIL = 240
_REMEDIES = {
    "auth": "Check the provider's api_key.",
    "quota": "Add credit or raise the quota with the vendor.",
    "model": "Check the provider's model, and that the account may use it.",
    "invalid": "Check the provider's settings and the agent's tools.",
}
# Vendors agree on neither codes nor fields, and some speak only through a close frame's reason. So the words decide.
_KINDS = {
    "idle": r"no response was generated for \d+|due to inactivity",
    "auth": r"(invalid|incorrect)[ _]?(api|authentication)[ _-]?(key|credentials)|api key (not valid|expired)"
    r"|account_deactivated|unauthori[sz]ed|unauthenticated|api key (was|has been) (reported|revoked|disabled)"
    r"|unregistered callers",
    "quota": r"insufficient_quota|credit_balance_exhausted|billing_hard_limit|arrearage|freetieronly"
    r"|exceeded your current quota|used all available credits|insufficient_credits"
    r"|n't have any credits|credits are depleted|spending (limit|cap)|free allocated quota|free tier .{0,40}exhausted",
    "model": r"model[._]?(not_?found|accessdenied)|\bmodels?\b.{0,160}(not found|not exist|not supported for)",
}
_STATUSES = {401: "auth", 402: "quota", 403: "auth", 404: "model"}
_KEY_LIKE = re.compile(r"\b(sk-|xai-|AIza|ya29\.)[\w*.-]+")  # a vendor may quote a key, partly masked


def describe(report: Json | str | None) -> str:
    """A vendor's error, which may be an object or only a sentence."""
    if not isinstance(report, dict):
        return str(report or "")
    labels = ", ".join(str(report[key]) for key in ("type", "code", "status") if report.get(key))
    message = str(report.get("message") or "")
    return f"{message} ({labels})" if labels else message


class Failures:
    """Builds one provider's errors, with its secrets taken out of whatever the vendor said."""

    def __init__(self, provider: str, secrets: Sequence[str]) -> None:
        self._provider = provider
        self._secrets = [form for secret in secrets if secret for form in (secret, quote(secret, safe=""))]

    def error(self, what: str, detail: str = "", code: str = "provider") -> ProviderError:
        for secret in self._secrets:
            detail = detail.replace(secret, "[secret]")
        detail = " ".join(_KEY_LIKE.sub("[secret]", detail).split())[:_MAX_DETAIL].rstrip(".")
        message = f"Provider {self._provider!r} {what}{': ' if detail else ''}{detail}. {_REMEDIES.get(code, '')}"
        return ProviderError(message.rstrip(), retryable=code not in _REMEDIES, code=code)

    def reported(self, what: str, detail: str, otherwise: str = "provider") -> ProviderError:
        kinds = (kind for kind, words in _KINDS.items() if re.search(words, detail[:2_000], re.IGNORECASE))
        return self.error(what, detail, next(kinds, otherwise))

    def refused(self, refusal: Refused) -> ProviderError:
        passing = refusal.status in (408, 429) or refusal.status >= 500
        otherwise = "unavailable" if passing else _STATUSES.get(refusal.status, "invalid")
        return self.reported(f"refused the request with HTTP {refusal.status}", refusal.body, otherwise)

    def unreachable(self, cause: str) -> ProviderError:
        return self.error(f"cannot be reached ({cause}). Check the network and its address", code="connection")

    def closed(self, closure: Closed, otherwise: str = "connection") -> ProviderError:
        what = "lost its connection" if closure.code == 1006 else f"closed the connection with code {closure.code}"
        return self.reported(what, closure.reason, otherwise)
