"""Tools that the client defines and runs."""

import asyncio
from collections.abc import Mapping
from typing import Any

import orjson

from antiphon.agent.context import ToolContext
from antiphon.agent.tools import Tool
from antiphon.ports.provider import ToolSpec
from antiphon.transports.realtime.responses import Responses

TIMEOUT_S = 120  # a client may ask its own user first
_CHECK_S = 0.25
_NO_ANSWER = "The client gave no result, so it is not known whether this was done. Do not guess."


class ClientTools:
    def __init__(self, responses: Responses) -> None:
        self._responses = responses
        self._waiting: dict[str, asyncio.Future[str]] = {}

    def tool(self, spec: ToolSpec) -> Tool:
        """It counts as a write, so that it never runs for a reply that is then withdrawn."""

        async def run(ctx: ToolContext, arguments: Mapping[str, Any]) -> str:
            output = self._waiting[ctx.call_id] = asyncio.Future[str]()
            self._responses.add_call(ctx.call_id, spec.name, orjson.dumps(arguments, default=dict).decode())
            try:
                # The end of a session waits for its writes, and no answer can come after it.
                for _ in range(int(TIMEOUT_S / _CHECK_S)):
                    if output.done() or ctx.session.ended:
                        break
                    await asyncio.wait([output], timeout=_CHECK_S)
                if output.done():
                    return output.result()
            finally:
                self._waiting.pop(ctx.call_id, None)
            if ctx.session.profile.enforcement == "strict":
                raise ConnectionError("The client did not answer.")  # so a person settles it
            return _NO_ANSWER

        return Tool(spec, run, confirm=False, timeout=2 * TIMEOUT_S)

    def answer(self, call_id: str, output: str) -> bool:
        """Return whether a call was waiting for it."""
        waiting = self._waiting.pop(call_id, None)
        if waiting is None:
            return False
        waiting.set_result(output)
        return True
