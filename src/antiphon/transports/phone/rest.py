"""Commands to a carrier's REST API."""

import re
from collections.abc import Collection
from typing import Any

import orjson

from antiphon.errors import AntiphonError

TIMEOUT_S = 8
_MAX_ANSWER_BYTES = 2**16
_NUMBER = re.compile(r"\+[1-9][0-9]{5,14}")
_SIP_ADDRESS = re.compile(r"sips?:[!-~]{3,250}", re.IGNORECASE)


class CarrierError(AntiphonError):
    """The carrier could not be reached, or refused a command."""


def address(text: str) -> str:
    """A SIP address, or a number without the spaces, dashes and brackets that people write it with."""
    if _SIP_ADDRESS.fullmatch(text.strip()):
        return text.strip()
    number = re.sub(r"[\s().-]", "", text.replace("(0)", ""))
    if not _NUMBER.fullmatch(number):
        raise AntiphonError(f"Cannot call {text[:40]!r}. Give a number such as +442079460000, or a sip: address.")
    return number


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
    except (aiohttp.ClientError, TimeoutError) as error:
        raise CarrierError(f"{carrier} did not answer ({type(error).__name__}). Check the network.") from None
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
