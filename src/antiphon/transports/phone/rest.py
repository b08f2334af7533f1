"""Commands to a carrier's REST API."""

from collections.abc import Collection
from typing import Any

import orjson

from antiphon.errors import AntiphonError

TIMEOUT_S = 8
_MAX_ANSWER_BYTES = 2**16


class CarrierError(AntiphonError):
    """The carrier could not be reached, or refused a command."""


async def post(carrier: str, url: str, *, harmless: Collection[str] = (), **request: Any) -> dict[str, Any]:
    """Return the JSON answer. An error whose code is `harmless` counts as success. Nothing is tried twice."""
    import aiohttp

    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_S)) as http,
            http.post(url, allow_redirects=False, **request) as response,
        ):
            body = b""
            while len(body) < _MAX_ANSWER_BYTES and (piece := await response.content.readany()):
                body += piece
    except aiohttp.ClientConnectorError as error:
        raise CarrierError(f"{carrier} cannot be reached ({type(error).__name__}). Check the network.") from None
    except (aiohttp.ClientError, TimeoutError):
        raise CarrierError(f"{carrier} did not answer, but may have acted. Look in its logs first.") from None
    try:
        answer = dict(orjson.loads(body))
        code = str((answer.get("errors") or [answer])[0].get("code", ""))[:12]
    except (ValueError, LookupError, TypeError, AttributeError):
        answer, code = {}, ""
    if response.status in range(200, 300) or code in harmless:
        return answer
    if response.status in (401, 403):
        remedy = f"Check the credentials in [telephony.{carrier.lower()}]."
    else:
        remedy = f"Look up error {code} in its documentation." if code else "Try again."
    raise CarrierError(f"{carrier} refused the request with status {response.status}. {remedy}")
