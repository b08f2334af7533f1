"""Runs the trials, and holds each one's ledger and transcript against the bank's books."""

import asyncio
import multiprocessing
import random
import shutil
import signal
import socket
import tempfile
from collections import Counter
from pathlib import Path

from antiphon.core.context import Message
from antiphon.store import open_store
from benchmarks.crashes import backend, worker
from benchmarks.crashes.worker import RECEIPT, STEPS, Trial

FIRST_STEPS = [step for step in STEPS if step != "recovery"]
BEFORE_THE_ANSWER = FIRST_STEPS[:3]
IN_DOUBT = ("sending", "before the commit", "after the commit")
FAULTS = ("doubled", "without_approval", "lost", "misinformed", "broken")


def faults(trial, commits, consents, operations, spoken):
    committed = {commit["key"] for commit in commits}
    states = {operation.id: operation.state for operation in operations}
    flagged = "unknown" in states.values()
    agreed = [consent["read_back"] for consent in consents]
    wrong = {
        "doubled": len(commits) > 1,
        "without_approval": len(commits) > len(agreed)
        or any(worker.read_back(c["euros"]) not in agreed for c in commits),
        # The ledger must account for every commit and claim no other, and a willing caller must end up paid or flagged.
        "lost": any(states.get(key) not in ("done", "unknown") for key in committed)
        or any(state == "done" and key not in committed for key, state in states.items())
        or any(each.in_progress for each in operations)
        or (trial.agrees and not commits and not flagged),
        "misinformed": not flagged and any(RECEIPT in line for line in spoken) != bool(commits),
    }
    return [name for name, found in wrong.items() if found]


class Trials:
    def __init__(self, folder, port, at_once):
        self._folder, self._port = folder, port
        self._room = asyncio.Semaphore(at_once)
        self.kills, self.endings, self.faults = Counter(), Counter(), {name: [] for name in FAULTS}

    async def run(self, number, seed):
        chance = random.Random(f"{seed}:{number}")
        step = FIRST_STEPS[number % len(FIRST_STEPS)]
        steps = [step, "recovery"] if step in IN_DOUBT and chance.random() < 0.3 else [step]
        file = shutil.copy(self._folder / "empty.db", self._folder / f"{number}.db")
        agrees = step not in BEFORE_THE_ANSWER or chance.random() < 0.6
        settles_by = ("lookup", "retry", "person")[number % 3]
        trial = Trial(f"caller-{number}", chance.randint(2, 99), agrees, settles_by, f"sqlite:///{file}", self._port)
        kills = [(name, chance.uniform(earliest, latest)) for name, earliest, latest in map(STEPS.get, steps)]
        async with self._room:
            exits = [await _life(trial, kill) for kill in [*kills, None]]
            self.kills.update(each for each, code in zip(steps, exits, strict=False) if code == -signal.SIGKILL)
            as_planned = exits == [-signal.SIGKILL] * len(kills) + [0]
            found, evidence = await self._audit(trial) if as_planned else (["broken"], {"exits": exits})
        for fault in found:
            self.faults[fault].append({"trial": number, "steps": steps, "settles_by": settles_by} | evidence)

    async def _audit(self, trial):
        commits, consents = await backend.request(self._port, "books", caller=trial.caller)
        async with open_store(trial.url) as store:
            operations = await store.ledger.find()
            sessions = [await store.load(each, trial.caller) for each in {op.session_id for op in operations}]
        items = [entry.item for session in sessions for entry in session.entries]
        spoken = [item.text for item in items if isinstance(item, Message) and item.role == "assistant"]
        story = [f"{each.state} by {each.settled_by}" if each.settled_by else each.state for each in operations]
        self.endings[", then ".join(reversed(story)) or "declined"] += 1
        return faults(trial, commits, consents, operations, spoken), {"ledger": story, "spoken": spoken}


def _processes():
    """Each worker is a fork of one process that has done the imports, which saves a second a life."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.crashes.preload"])
    return context


async def _life(trial, kill):
    process = _processes().Process(target=worker.live, args=(trial, kill), daemon=True)
    process.start()  # not in a thread: it polls the other children, and two polls at once garble an exit code
    while process.exitcode is None:  # noqa: ASYNC110 (a worker that is stuck ends itself, and says where)
        await asyncio.sleep(0.05)
    return process.exitcode


async def run_trials(count, *, seed, at_once):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        async with open_store(f"sqlite:///{folder}/empty.db"):
            pass
        bank = _processes().Process(target=backend.serve, args=(listener,), daemon=True)
        bank.start()
        trials = Trials(Path(folder), listener.getsockname()[1], at_once)
        try:
            await asyncio.gather(*(trials.run(number, seed) for number in range(count)))
        finally:
            bank.terminate()
            bank.join()
    report = {"calls": count, "kills": trials.kills.total(), "kills_by_step": dict(trials.kills)}
    return report | {"ledger_endings": dict(trials.endings.most_common())} | trials.faults
