"""The `[telephony]` table."""

import base64
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, field_validator

from antiphon.transports.phone.numbers import Parties, address, is_number

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_PUBLIC_KEY_BYTES = 32


def _check_url(url: str) -> str:
    parts = urlsplit(url.strip())
    secure = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)
    if not (secure and parts.hostname) or parts.port == 0 or parts.query or parts.fragment or parts.username:
        raise ValueError("must be an https:// address with no query or password, such as https://voice.example.com")
    return parts.geturl().rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_check_url)]
Secret = Annotated[SecretStr, Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class CarrierSettings(_Table):
    public_url: BaseUrl  # where the carrier reaches this server
    from_number: str | None = None  # for outbound calls
    profile: str | None = None

    @property
    def socket_url(self) -> str:
        return self.public_url.replace("http", "ws", 1)

    def own_number(self, parties: Parties) -> str | None:
        """One that the carrier lets us call from. A call that came in over SIP has none of its own."""
        return parties.ours if is_number(parties.ours) else self.from_number and address(self.from_number)


class TwilioSettings(CarrierSettings):
    auth_token: Secret
    shared_keys: dict[str, Secret] = {}  # secrets by key id, for webhooks that are signed with a shared key
    account_sid: str | None = Field(None, pattern=r"^AC[0-9a-fA-F]{32}$")  # for outbound calls
    busy_message: str = "Sorry, all our lines are busy. Please call again in a few minutes."
    api_url: BaseUrl = "https://api.twilio.com"


class TelnyxSettings(CarrierSettings):
    api_key: Secret
    public_key: str
    connection_id: str | None = Field(None, coerce_numbers_to_str=True)  # for outbound calls
    codec: Literal["PCMU", "PCMA"] = "PCMU"
    api_url: BaseUrl = "https://api.telnyx.com"

    @field_validator("public_key")
    @classmethod
    def _is_a_key(cls, key: str) -> str:
        if len(base64.b64decode(key + "==")) != _PUBLIC_KEY_BYTES:
            raise ValueError("is not an Ed25519 key in base64. Copy the public key from the Telnyx portal")
        return key


class TelephonySettings(_Table):
    twilio: TwilioSettings | None = None
    telnyx: TelnyxSettings | None = None
