"""Lets the worker processes of one server answer /metrics for all of them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_metrics() -> Iterator[None]:
    """Enter it before any worker starts, and before `prometheus_client` is imported, which reads the variable once."""
    if FOLDER_VARIABLE in os.environ:
        yield
        return
    owner = os.getpid()
    folder = os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(prefix="antiphon-metrics-")
    try:
        yield
    finally:
        if os.getpid() == owner:  # a forked worker leaves through here too
            del os.environ[FOLDER_VARIABLE]
            shutil.rmtree(folder, ignore_errors=True)


def worker_ended(pid: int) -> None:
    """Its counts stay, and its live sessions go."""
    from prometheus_client import multiprocess

    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
