"""Running the application as a process: its port, its key and its signals."""

import asyncio
import contextlib
import errno
import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from urllib.parse import quote

import uvicorn
from starlette.types import ASGIApp

from antiphon.app.concurrency import cancel
from antiphon.app.config import Config
from antiphon.app.host import Host
from antiphon.app.server.application import Application, configured_key
from antiphon.app.server.protocols import BoundedHttp, BoundedWebSocket
from antiphon.app.server.settings import KEY_VARIABLE, ServerSettings
from antiphon.app.server.state import Server
from antiphon.errors import AntiphonError
from antiphon.runtime.garbage import prompt_collection
from antiphon.transports.phone import telnyx, twilio

_PING_S = 5
_PONG_S = 15  # it can be behind two minutes of audio, which take 12 s to read
_STALLED_MS = 30_000
_OPEN_FILES = 10_240  # the most that macOS always grants
_SWITCH_S = 0.001  # the longest that the loop waits, each time, for a thread such as the store's to give way


async def serve(host: Host) -> None:
    """Take calls until cancelled or signalled. SIGTERM first lets calls finish; a second one, or Ctrl-C, does not."""
    settings = host.config.server
    key = choose_key(settings)
    server = Server(host, key)
    with bind(settings) as listener:
        async with server.running(), listening(Application(server), listener, settings):
            with stop_signals(signal.SIGINT, signal.SIGTERM) as signals, short_pauses():
                try:
                    announce(listener, host.config, key)
                    if await signals.get() == signal.SIGTERM:
                        await _drain(server, signals)
                finally:
                    await server.end_calls()


def choose_key(settings: ServerSettings) -> str:
    return configured_key(settings) or secrets.token_urlsafe(24)


def bind(settings: ServerSettings) -> socket.socket:
    """Done before the models load, so that a port in use is reported at once."""
    _allow_open_files()
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise AntiphonError(f"Port {settings.port} is in use. Choose another with --port.") from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"
        raise AntiphonError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. Check --host and --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Closing waits for unsent data, so a peer that never reads would otherwise keep its socket for ever.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_MS)
    return listener


def _allow_open_files() -> None:
    """A call holds up to four sockets, so the usual soft limit of 1,024 would fail calls in mid-answer."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard))


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Its own answer to a signal is to close every WebSocket at once."""
        yield

    def stop_accepting(self) -> None:
        for each in self.servers:
            each.close()


@contextlib.asynccontextmanager
async def listening(application: ASGIApp, listener: socket.socket, settings: ServerSettings) -> AsyncIterator[_Uvicorn]:
    web = _Uvicorn(
        uvicorn.Config(
            application,
            http=BoundedHttp,
            ws=BoundedWebSocket,
            ws_max_size=settings.max_message_bytes,
            ws_per_message_deflate=False,
            ws_ping_interval=_PING_S,
            ws_ping_timeout=_PONG_S,
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
    )
    serving = asyncio.create_task(web.serve([listener]))
    try:
        while not (web.started or serving.done()):
            await asyncio.wait([serving], timeout=0.005)
        yield web
    finally:
        web.should_exit = True
        await serving


@contextlib.contextmanager
def short_pauses() -> Iterator[None]:
    """Keeps the interpreter from holding up every call at once. Enter it when all that lasts has been loaded."""
    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        with prompt_collection():
            yield
    finally:
        sys.setswitchinterval(interval_s)


@contextlib.contextmanager
def stop_signals(*numbers: int) -> Iterator[asyncio.Queue[int]]:
    signals: asyncio.Queue[int] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    previous = {
        number: signal.signal(number, lambda number, _: loop.call_soon_threadsafe(signals.put_nowait, number))
        for number in numbers
        if threading.current_thread() is threading.main_thread()
    }
    try:
        yield signals
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


async def _drain(server: Server, signals: asyncio.Queue[int]) -> None:
    if calls := server.admission.calls:
        print(f"Waiting up to {server.settings.drain_s:g} s for calls to end: {calls} live.", file=sys.stderr)
    drained = asyncio.create_task(server.drain(server.settings.drain_s))
    impatient = asyncio.create_task(signals.get())
    try:
        await asyncio.wait([drained, impatient], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(drained, impatient)


def announce(listener: socket.socket, config: Config, key: str) -> None:
    address, port = listener.getsockname()[:2]
    name = "localhost" if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    if not configured_key(config.server):
        print(f"Talk at http://{name}:{port}/#key={quote(key)}")
        print(f"That key lasts until the server stops. Set {KEY_VARIABLE} to keep one.")
    else:
        print(f"Talk at http://{name}:{port}/ (the page asks for your key)")
    if config.telephony.twilio:
        print(f"Twilio's voice webhook is {config.telephony.twilio.public_url}{twilio.VOICE_PATH}")
    if config.telephony.telnyx:
        print(f"Telnyx's voice webhook is {config.telephony.telnyx.public_url}{telnyx.VOICE_PATH}")
    print(f"Realtime clients connect to ws://{name}:{port}/v1/realtime", flush=True)
