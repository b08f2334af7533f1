"""Reading a terminal's keys one at a time, with nothing echoed."""

import asyncio
import codecs
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ARROWS_AND_THE_LIKE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.)")


@contextmanager
def reading_keys(on_key: Callable[[str], object]) -> Iterator[bool]:
    """Call back with each character, on the event loop. Yields whether there is a keyboard to read."""
    loop = asyncio.get_running_loop()
    if sys.stdin is None or not sys.stdin.isatty():
        yield False
    elif sys.platform == "win32":
        import msvcrt

        def read_forever() -> None:
            while True:
                loop.call_soon_threadsafe(on_key, msvcrt.getwch())

        threading.Thread(target=read_forever, daemon=True).start()
        yield True
    elif not _in_foreground():
        yield False
    else:
        import termios
        import tty

        def read() -> None:
            if not (typed := os.read(keyboard, 4_096)):
                loop.remove_reader(keyboard)
            for key in _ARROWS_AND_THE_LIKE.sub("", decoder.decode(typed)):
                on_key(key)

        def stop_echo(*signal_details: object) -> None:
            if _in_foreground():
                tty.setcbreak(keyboard)

        decoder = codecs.getincrementaldecoder(sys.stdin.encoding)("ignore")
        keyboard = os.dup(sys.stdin.fileno())
        before = termios.tcgetattr(keyboard)
        stop_echo()
        on_continue = signal.signal(signal.SIGCONT, stop_echo)  # after Ctrl-Z the shell has turned echo on again
        loop.add_reader(keyboard, read)
        os.set_blocking(keyboard, True)  # uvloop turned that off, and standard output shares the flag
        try:
            yield True
        finally:
            loop.remove_reader(keyboard)
            signal.signal(signal.SIGCONT, on_continue)
            termios.tcsetattr(keyboard, termios.TCSAFLUSH, before)  # unread keys must not reach the shell
            os.close(keyboard)


def _in_foreground() -> bool:
    """A background job that touched its terminal would be stopped."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False
