"""The part of a command that only imports: it is made short, and safe to interrupt."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 200_000


@contextmanager
def importing() -> Iterator[None]:
    thresholds = gc.get_threshold()
    # Modules are never garbage, yet searching them for it, now and at the exit, takes a fifth of a command's time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # There is nothing to save yet, and a KeyboardInterrupt can crash a compiled module that is half loaded.
    on_interrupt = signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        gc.freeze()
        gc.set_threshold(*thresholds)
