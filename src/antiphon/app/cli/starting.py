"""Makes a command start sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 200_000


@contextmanager
def importing() -> Iterator[None]:
    """Modules are never garbage, yet searching them for it, now and at the exit, takes a fifth of a command's time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)
