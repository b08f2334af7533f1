"""Sorts what a service says went wrong into what is worth retrying and what is not."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import orjson

from antiphon.errors import ProviderError
from antiphon.providers.network.client import Closed, Refused

_MAX_READ, _MAX_DETAIL = 2_000, 240
_SHORTEST_SECRET = 4  # a shorter key only fills the field, for a server that checks none
_REMEDIES = {
    "auth": "Check its api_key.",
    "quota": "Add credit or raise the quota with the vendor.",
    "model": "Check its model and address, and that the account may use that model.",
    "invalid": "Check its settings and the agent's tools.",
}
# Services agree on neither codes nor fields, and some speak only through a close frame's reason. So the words decide.
_KINDS = {
    "idle": r"no response was generated for \d+|due to inactivity",
    "auth": r"(invalid|incorrect)[ _]?(api|authentication)[ _-]?(key|credentials)|api key (not valid|expired)"
    r"|account_deactivated|unauthori[sz]ed|unauthenticated|api key (was|has been) (reported|revoked|disabled)"
    r"|unregistered callers",
    "quota": r"insufficient_quota|credit_balance_exhausted|billing_hard_limit|arrearage|freetieronly"
    r"|exceeded your current quota|used all available credits|insufficient_credits"
    r"|n't have any credits|credits are depleted|spending (limit|cap)|free allocated quota|free tier .{0,40}exhausted",
    "model": r"model[._]?(not_?found|notexist|decommissioned)|accessdenied"
    r"|\bmodels?\b.{0,160}(not found|not exist|not supported for)",
    # The last two are Groq's HTTP 400 for a model that happened to write a bad call.
    "unavailable": r"rate_limit|throttling|server_error|internal_?error|service_?unavailable|gateway_?timeout"
    r"|tool_use_failed|output_parse_failed",
}
_STATUSES = {401: "auth", 402: "quota", 403: "auth", 404: "model"}
_PASSING_STATUSES = (408, 409, 429, 498)  # the last is Groq's, for a lack of capacity
# A service may quote a key, partly masked, or the request itself, which holds what the user said.
_KEY_LIKE = re.compile(r"\b(sk-|xai-|gsk_|AIza|ya29\.)[\w*.-]+")
_QUOTED_REQUEST = re.compile(r"\[?\{.*|\d(?:[ -]?\d){8,}", re.DOTALL)


def describe(report: object) -> str:
    """A service's error, which may be a sentence, an object, or either inside another."""
    if not isinstance(report, dict):
        return str(report or "")
    if isinstance(report.get("error"), dict):
        return describe(report["error"])
    labels = ", ".join(str(report[key]) for key in ("type", "code", "status") if report.get(key))
    words = next(filter(None, map(report.get, ("message", "error", "description", "err_msg", "detail"))), "")
    message = _QUOTED_REQUEST.sub("…", str(words)[:_MAX_READ])
    return f"{message} ({labels})".lstrip() if labels else message


class Failures:
    """Builds one service's errors, with its secrets taken out of whatever it said."""

    def __init__(self, subject: str, secrets: Sequence[str]) -> None:
        self.subject = subject
        real = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        self._secrets = [form for secret in real for form in (secret, quote(secret, safe=""))]

    def error(self, what: str, detail: str = "", code: str = "provider") -> ProviderError:
        for secret in self._secrets:
            detail = detail.replace(secret, "[secret]")
        detail = " ".join(_KEY_LIKE.sub("[secret]", detail[:_MAX_READ]).split())[:_MAX_DETAIL].rstrip(".")
        message = f"{self.subject} {what}{': ' if detail else ''}{detail}. {_REMEDIES.get(code, '')}"
        return ProviderError(message.rstrip(), retryable=code not in _REMEDIES, code=code)

    def reported(self, what: str, detail: str, otherwise: str = "provider") -> ProviderError:
        return self.error(what, detail, kind_of(detail, otherwise))

    def not_served(self, cause: Refused | Closed) -> ProviderError:
        """A request or an upgrade was refused, or reached nobody."""
        if isinstance(cause, Closed):
            return self.error(
                f"cannot be reached ({cause.reason}). Check the network and its address", code="connection"
            )
        try:
            detail = describe(orjson.loads(cause.body))
        except orjson.JSONDecodeError:
            detail = describe({"message": cause.body})
        broken = cause.status >= 500
        otherwise = "unavailable" if broken or cause.status in _PASSING_STATUSES else _STATUSES.get(cause.status)
        code = kind_of(detail, otherwise or "invalid")
        # The text of a server's own fault helps no user, and may hold what the model wrote.
        return self.error(f"refused the request with HTTP {cause.status}", "" if broken else detail, code)

    def closed(self, closure: Closed, otherwise: str = "connection") -> ProviderError:
        what = "lost its connection" if closure.code == 1006 else f"closed the connection with code {closure.code}"
        return self.reported(what, closure.reason, otherwise)

    def malformed(self) -> ProviderError:
        return self.error("sent something malformed or oversized. Check its type and address", code="malformed")


def kind_of(detail: str, otherwise: str) -> str:
    kinds = (kind for kind, words in _KINDS.items() if re.search(words, detail[:_MAX_READ], re.IGNORECASE))
    return next(kinds, otherwise)
