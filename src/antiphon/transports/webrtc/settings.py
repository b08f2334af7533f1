"""The `[webrtc]` table."""

from pydantic import BaseModel, ConfigDict, IPvAnyAddress


class WebRtcSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    address: IPvAnyAddress | None = None  # where audio is received; by default, where the offer was
    public_address: IPvAnyAddress | None = None  # what clients are told instead, behind a one-to-one NAT
