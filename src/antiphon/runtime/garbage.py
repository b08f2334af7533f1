"""How a process that serves calls sets the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Only a full collection frees an ended call. At Python's 10, over a hundred pile up first and hold some 15 MB.
# Under load it matters less, since Python also waits for the heap to grow by a quarter.
YOUNG_COLLECTIONS_PER_FULL = 2


@contextmanager
def prompt_collection() -> Iterator[None]:
    """Enter it when all that lasts has been loaded."""
    thresholds = gc.get_threshold()
    gc.collect()
    gc.freeze()  # a full collection would otherwise walk every module and model
    gc.set_threshold(*thresholds[:2], YOUNG_COLLECTIONS_PER_FULL)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
