"""Several processes on one port. Gunicorn starts, watches and replaces them; they share the key and the store alone."""

import asyncio
import math
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from types import FrameType

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.workers.base import Worker

from antiphon.app.concurrency import first_of
from antiphon.app.host import Host
from antiphon.app.insight.workers import worker_ended
from antiphon.app.server.application import Application
from antiphon.app.server.process import announce, bind, choose_key, listening, short_pauses, stop_signals
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.state import Server
from antiphon.errors import AntiphonError

_STUCK_S = 30  # a worker whose event loop stands still for this long is replaced
_SAVING_S = 30  # after the drain, for running writes to finish and transcripts to be saved
_BEAT_S = 1


class Supervisor(BaseApplication):
    """`run` blocks until the workers have stopped, and then exits the process."""

    def __init__(
        self, settings: ServerSettings, new_host: Callable[[], Host], new_loop: Callable[[], asyncio.AbstractEventLoop]
    ) -> None:
        self.settings, self.new_host, self.new_loop = settings, new_host, new_loop
        self.key = choose_key(settings)
        self._descriptor = bind(settings).detach()
        super().__init__()

    def load_config(self) -> None:
        for name, value in {
            "bind": f"fd://{self._descriptor}",
            "workers": self.settings.workers,
            "worker_class": CallWorker,
            "timeout": _STUCK_S,
            "graceful_timeout": math.ceil(self.settings.drain_s) + _SAVING_S,
            "child_exit": lambda arbiter, worker: worker_ended(worker.pid),
            "loglevel": "warning",
            "control_socket_disable": True,
        }.items():
            self.cfg.set(name, value)


class CallWorker(Worker):
    _started = False

    def load_wsgi(self) -> None:
        """There is no WSGI application."""

    def handle_quit(self, sig: int, frame: FrameType | None) -> None:
        """Ctrl-C comes twice, from the terminal and from Gunicorn, and the second must not cut the saving short."""
        if not self._started:
            super().handle_quit(sig, frame)

    def run(self) -> None:
        supervisor = self.app
        assert isinstance(supervisor, Supervisor)
        try:
            server = Server(supervisor.new_host(), supervisor.key)
            with asyncio.Runner(loop_factory=supervisor.new_loop) as runner:
                runner.run(first_of(self._take_calls(server, supervisor.key), self._beat()))
        except AntiphonError as error:
            # The first worker speaks for all that start with it. A replacement tries again, and stops no other.
            if self.age == 1 or self.age > supervisor.settings.workers:
                print(f"antiphon: {error}", file=sys.stderr)
            if self.age == 1:
                sys.exit(Arbiter.WORKER_BOOT_ERROR)
            time.sleep(_BEAT_S)
            sys.exit(1)

    async def _take_calls(self, server: Server, key: str) -> None:
        listener: socket.socket = self.sockets[0].sock  # type: ignore[attr-defined]
        async with server.running(), listening(Application(server), listener, server.settings) as web:

            async def drain_when_told() -> None:
                while self.alive and os.getppid() == self.ppid:  # noqa: ASYNC110 - Gunicorn only sets a flag
                    await asyncio.sleep(0.1)
                web.stop_accepting()  # the port is shared, so new calls go to the workers that stay
                await server.drain(server.settings.drain_s)

            # Gunicorn repeats SIGTERM, so only these two, which stand for Ctrl-C, cut a drain short.
            with stop_signals(signal.SIGINT, signal.SIGQUIT) as urgent, short_pauses():
                self._started = True
                try:
                    if self.age == 1:
                        announce(listener, server.host.config, key)
                    await first_of(drain_when_told(), urgent.get())
                finally:
                    await server.end_calls()

    async def _beat(self) -> None:
        while True:
            self.notify()
            await asyncio.sleep(_BEAT_S)
