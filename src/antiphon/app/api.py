"""The two ways to start an agent from Python."""

import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.app import cli
from antiphon.app.agent_file import named_by_run
from antiphon.app.assistant import ASSISTANT

if TYPE_CHECKING:
    from antiphon.app.given_config import GivenConfig
    from antiphon.runtime.session import Session


def run(agent: Agent, argv: Sequence[str] | None = None) -> None:
    """Give the agent the command line of `antiphon`: `talk` unless the line names another command, such as `serve`."""
    if (named := named_by_run.get()) is not None:
        named.append(agent)
        return
    line = list(sys.argv[1:] if argv is None else argv)
    if not line or line[0] not in cli.COMMANDS:
        line.insert(0, "talk")
    if status := cli.main(line, agent=agent):
        raise SystemExit(status)


@asynccontextmanager
async def open_session(
    agent: Agent = ASSISTANT,
    config: "GivenConfig" = None,
    *,
    call: Call | None = None,
    session_id: str | None = None,
    on_audio: Callable[[bytes], None] | None = None,
    input_rate: int = 16_000,
    output_rate: int = 24_000,
) -> AsyncIterator["Session"]:
    """Hold one conversation inside your own program. For many at once, share a `Host`.

    Feed it with `session.send_text(text)` or `session.hear(pcm)`, and read `session.events()`. `on_audio` gets the
    agent's speech in real time; without it the agent only writes. Audio is mono 16-bit PCM both ways.
    """
    from antiphon.app.given_config import as_config
    from antiphon.app.host import Host
    from antiphon.transports.callback import CallbackTransport

    config = as_config(config, without=["telephony"])
    transport = CallbackTransport(on_audio, input_rate=input_rate, output_rate=output_rate)
    async with Host(agent, config) as host, await host.session(transport, call, session_id=session_id) as session:
        yield session
