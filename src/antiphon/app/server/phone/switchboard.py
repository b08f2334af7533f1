"""Decides which call a carrier's media socket may carry: a signed webhook gets a token, and the socket spends it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from antiphon.agent.call import Call
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError
from antiphon.errors import AntiphonError, ConfigError, StoreError
from antiphon.runtime.briefing import profile_of
from antiphon.runtime.session import Session
from antiphon.transports.allowance import Allowance
from antiphon.transports.phone.numbers import Parties, address
from antiphon.transports.phone.settings import CarrierSettings

log = logging.getLogger(__name__)

TOKEN_S = 60
RETURN_S = 120  # both carriers ring a person for 30 s
_WARN_EVERY_S = 60


@dataclass(frozen=True, slots=True)
class Ticket:
    call: Call
    session_id: str | None  # to carry on, when the call is back from a transfer that nobody took


class Switchboard:
    def __init__(self, server: Server, carrier: str, settings: CarrierSettings) -> None:
        self.server = server
        self.carrier = carrier
        self._settings = settings
        self._warnings = Allowance(1 / _WARN_EVERY_S, 1)
        if server.host.agent.on_call is None:
            self._check_agent()

    def forged(self, what: str, settings: str) -> RefusedError:
        """It is logged too, because a carrier shows nobody the answer to a socket."""
        message = (
            f"The signature of a {self.carrier} {what} is missing or wrong. "
            f"If the carrier did send it, check {settings} in [telephony.{self.carrier}]."
        )
        if self._warnings.take(1):
            log.warning("%s", message)
        return RefusedError(403, "invalid_signature", message)

    async def offer(self, call_id: str, parties: Parties, details: Mapping[str, str]) -> str | None:
        """A token for a new call, or None if it cannot be taken. Anybody can fake a caller id, so it is a stranger."""
        metadata = {name: value for name, value in details.items() if name != "profile"}
        direction = "inbound" if parties.inbound else "outbound"
        metadata |= {"carrier": self.carrier, "call_id": call_id, "direction": direction, "number": parties.ours}
        call = Call(profile=details.get("profile", self._settings.profile), caller_id=parties.theirs, metadata=metadata)
        try:
            self.server.admission.promise()
        except RefusedError:
            return None
        return await self._issue(call, None, TOKEN_S)

    async def offer_return(self, session: Session) -> str | None:
        """A token with which a call that is being transferred can come back to its session."""
        return await self._issue(session.call, session.id, RETURN_S)

    async def redeem(self, token: str, call_id: str) -> Ticket | None:
        claims = await self.server.host.store.tokens.redeem(f"{self.carrier}_stream", token)
        if claims is None or claims["call"]["metadata"]["call_id"] != call_id:
            return None
        return Ticket(Call(channel="phone", **claims["call"]), claims["session_id"])

    async def _issue(self, call: Call, session_id: str | None, ttl_s: float) -> str | None:
        fields = {name: getattr(call, name) for name in ("principal", "verified", "profile", "caller_id", "metadata")}
        claims = {"call": fields, "session_id": session_id}
        try:
            return await self.server.host.store.tokens.issue(
                f"{self.carrier}_stream", claims, ttl_s=ttl_s, single_use=True
            )
        except StoreError as error:
            log.error("A phone call could not be given a stream. %s", error)
            return None

    def _check_agent(self) -> None:
        """What would otherwise fail with a caller on the line."""
        agent = self.server.host.agent
        try:
            profile_of(agent, Call(profile=self._settings.profile))
            for each in agent.reachable():
                if each.transfer_to:
                    address(each.transfer_to)
        except AntiphonError as error:
            raise ConfigError(f"The agent cannot take calls from [telephony.{self.carrier}]. {error}") from None


def parties_of(call: Call) -> Parties:
    return Parties(call.metadata["number"], call.caller_id, inbound=call.metadata["direction"] == "inbound")
