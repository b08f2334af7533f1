"""Outbound calls. The carrier places the call, and a running server with the same configuration takes it."""

from collections.abc import Mapping

from antiphon.app.given_config import GivenConfig, as_config
from antiphon.errors import AntiphonError, ConfigError
from antiphon.transports.phone import telnyx, twilio
from antiphon.transports.phone.numbers import address
from antiphon.transports.phone.settings import TwilioSettings

MAX_DETAILS_BYTES = 1_000  # they travel in a URL
_RESERVED = ("profile", "carrier", "call_id", "direction", "number")


async def dial(
    to: str,
    config: GivenConfig = None,
    *,
    from_number: str | None = None,
    carrier: str | None = None,
    profile: str | None = None,
    metadata: Mapping[str, str] | None = None,
) -> str:
    """Ring a number or SIP address, and return the carrier's id for the call. `on_call` gets the metadata."""
    configured = {name: table for name, table in as_config(config).telephony if table}
    if not configured:
        raise ConfigError("No carrier is configured. Add [telephony.twilio] or [telephony.telnyx].")
    if carrier is None and len(configured) == 1:
        (carrier,) = configured
    if carrier not in configured:
        raise ConfigError(f"Choose a carrier that is configured: {' or '.join(configured)}.")
    settings = configured[carrier]
    if not (from_number := from_number or settings.from_number):
        raise ConfigError(f"An outbound call needs a number to call from. Add from_number to [telephony.{carrier}].")
    details = _details(profile, metadata or {})
    if isinstance(settings, TwilioSettings):
        return await twilio.dial(settings, address(to), address(from_number), details)
    return await telnyx.dial(settings, address(to), address(from_number), details)


def _details(profile: str | None, metadata: Mapping[str, str]) -> dict[str, str]:
    if taken := [name for name in _RESERVED if name in metadata]:
        raise AntiphonError(f'The metadata name "{taken[0]}" is reserved. Choose another.')
    details = {str(name): str(value) for name, value in metadata.items()} | ({"profile": profile} if profile else {})
    if sum(len(f"{name}={value}".encode()) for name, value in details.items()) > MAX_DETAILS_BYTES:
        raise AntiphonError(f"The metadata is over {MAX_DETAILS_BYTES} bytes. Pass an id, and look it up in on_call.")
    return details
