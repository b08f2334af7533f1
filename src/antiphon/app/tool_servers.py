"""Closes the connections to tool servers, which an `on_call` may make anew for every caller."""

import asyncio
from collections import Counter
from collections.abc import Callable

from antiphon.agent.agent import Agent
from antiphon.agent.tools import ToolServer
from antiphon.app.concurrency import cancel

LINGER_S = 30.0  # one that several calls share is not restarted for each of them


class ToolServers:
    def __init__(self) -> None:
        self._users: Counter[ToolServer] = Counter()
        self._lingering: set[asyncio.Task[None]] = set()

    def hold(self, agent: Agent) -> Callable[[], None]:
        """Keep open those of the agent and of its handovers, until the returned function is called."""
        servers = {tool for each in agent.reachable() for tool in each.tools if isinstance(tool, ToolServer)}
        self._users.update(servers)

        def release() -> None:
            for server in servers:
                task = asyncio.create_task(self._let_go(server))
                self._lingering.add(task)
                task.add_done_callback(self._lingering.discard)

        return release

    async def close(self) -> None:
        await cancel(*self._lingering)
        await asyncio.gather(*(server.close() for server in self._users))

    async def _let_go(self, server: ToolServer) -> None:
        await asyncio.sleep(LINGER_S)
        self._users[server] -= 1
        if not self._users[server]:
            del self._users[server]
            await server.close()
