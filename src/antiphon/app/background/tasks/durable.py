"""All that touches DBOS, which queues the runs, records how far each got, and replays them. It sees only ids.

DBOS has an event loop of its own, because it replaces the default executor of any loop that calls it. A run crosses
to the host's loop, and back for each step, and DBOS's context variables cross with it.
"""

import asyncio
import threading
import uuid
from collections.abc import Awaitable, Callable, Collection, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from dbos import DBOS, DBOSConfig, SetWorkflowID
from sqlalchemy import URL

from antiphon.errors import ConfigError, StoreError
from antiphon.private_files import ensure_private

T = TypeVar("T")

_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_QUEUE_POLL_S = 0.5
_ONE_IN_A_PROCESS = threading.Lock()


class Durable:
    """Its plain methods block."""

    _theirs: asyncio.AbstractEventLoop

    def __init__(self, loop: asyncio.AbstractEventLoop, run: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        self._ours = loop
        self._run = run

    def launch(self, url: URL, names: Collection[str]) -> None:
        if not _ONE_IN_A_PROCESS.acquire(blocking=False):
            raise ConfigError("Another Host in this process runs background tasks. Share that one between the calls.")
        try:
            DBOS(config=_config(url))

            @DBOS.workflow(name="task", max_recovery_attempts=None)
            async def workflow(task_id: str) -> None:
                self._theirs = asyncio.get_running_loop()
                await _on(self._ours, self._run(task_id))

            self._workflow = workflow
            # A queue for each kind, so that agents which share a store are never given each other's tasks.
            DBOS.listen_queues(list(names))
            DBOS.launch()
            for name in names:
                DBOS.register_queue(name, polling_interval_sec=_QUEUE_POLL_S)
        except Exception as error:
            self.close()
            raise StoreError(
                f"Background tasks cannot start ({type(error).__name__}). Check that the store is up, "
                "and that its user may create files or schemas there."
            ) from error

    def enqueue(self, task_id: str, name: str) -> None:
        """Start a task, or carry it on from its last step. Ended runs are cleared away first."""
        if ended := DBOS.list_workflows(status=_ENDED, limit=100, load_input=False, load_output=False):
            DBOS.delete_workflows([each.workflow_id for each in ended])
        if DBOS.get_workflow_status(task_id):
            DBOS.resume_workflow(task_id, queue_name=name)
        else:
            with SetWorkflowID(task_id):
                DBOS.enqueue_workflow(name, self._workflow, task_id)

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)
        _ONE_IN_A_PROCESS.release()

    async def step(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Do the work, unless an earlier run of this task did."""

        async def ours() -> None:
            await _on(self._ours, work())

        await _on(self._theirs, DBOS.run_step_async({"name": name}, ours))

    async def sleep(self, seconds: float) -> None:
        await _on(self._theirs, DBOS.sleep_async(seconds))


def _on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


def _config(url: URL) -> DBOSConfig:
    if url.drivername == "sqlite":
        # A file of its own, so that DBOS never holds the lock that the ledger needs.
        file = f"{url.database}.tasks"
        ensure_private(Path(file))
        address = f"sqlite:///{file}"
    else:
        address = url.render_as_string(hide_password=False)
    return {
        "name": "antiphon",
        "system_database_url": address,
        "dbos_system_schema": "antiphon_tasks",
        "application_version": "1",  # otherwise a hash of the code, and an upgrade would strand what is running
        "executor_id": uuid.uuid4().hex,  # a dead worker's tasks go to whichever worker sees their leases run out
        "sys_db_pool_size": 4,
        "enable_otlp": False,
        "log_level": "ERROR",
    }
