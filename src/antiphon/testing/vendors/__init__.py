"""Stand-ins for the vendors. Each speaks its wire and enforces its rules, in memory or over loopback sockets.

They follow the vendors' documents and SDKs. None has been compared with a live service.
"""

from antiphon.testing.vendors.script import Call, Prompt, Reply, Said, Script, Utterance, tone
from antiphon.testing.vendors.stand_in import KINDS, StandIn, stand_in

__all__ = ["KINDS", "Call", "Prompt", "Reply", "Said", "Script", "StandIn", "Utterance", "stand_in", "tone"]
