"""Brings the speech on the tape to a new connection, which may end turns in another way than the last."""

import asyncio
from collections.abc import Callable

from antiphon.ports.provider import Emit, TurnControl, UserTranscript
from antiphon.providers.managed.connection import Connection
from antiphon.providers.managed.tape import KEPT_S, ONSET_S, Item, Tape

CHUNK_S = 0.2  # of each message
# For a provider to find the speech in what was sent again, and to start its own reply if it is going to.
DIGEST_S = 2.0
CLAIM_S = 0.05  # for the runtime to open the turn that the user is in the middle of


class CarryOver:
    """`on_settled` is called when requests need be held back no longer."""

    def __init__(self, tape: Tape, emit: Emit, on_settled: Callable[[], None]) -> None:
        self.holds_requests = False  # one would collide with the provider's own reply to the speech
        self._tape = tape
        self._emit = emit
        self._on_settled = on_settled
        self._orphans: dict[str, str] = {}  # a lost connection's items, with the words that stand for each
        self._unclaimed = False
        self._timer: asyncio.TimerHandle | None = None

    def suspend(self) -> None:
        """The connection is gone. Captions of speech that will be sent again are taken back, or they would double."""
        self.stop()
        self._tape.mark_gap()
        for item_id, item in list(self._tape.items.items()):
            if item.caption and item.end is None:
                self._emit(UserTranscript(item_id, "", final=False))

    def play(self, connection: Connection, recorded_under: TurnControl) -> bool:
        """Returns whether speech was lost."""
        tape, control = self._tape, connection.info.turn_control
        lost = tape.has_overflowed()
        if control == recorded_under == "core":
            for item_id, item in list(tape.items.items()):
                self._play_turn(connection, item_id, item)
            return lost

        # Speech that was already being answered is not sent again, or it would be answered twice.
        for item_id, item in list(tape.items.items()):
            understood = item.caption if item.end is not None else None
            self._orphans[item_id] = understood or ""
            if understood:
                tape.forget(item_id)
        items, tape.items = tape.items, {}
        loop = asyncio.get_running_loop()
        if control == "core":
            self._unclaimed = True
            self._timer = loop.call_later(CLAIM_S, self._play_unclaimed, connection)
            return lost
        self._send(connection, tape.audio())
        if recorded_under == "core" and items and all(item.end is not None for item in items.values()):
            self._send(connection, bytes(tape.size(ONSET_S)))  # the silence that the provider waits for
        self.holds_requests = bool(items) and control == "provider"
        self._timer = loop.call_later(DIGEST_S, self._settle)
        return lost

    def claim(self, connection: Connection, turn_id: str) -> None:
        """A turn that is opened straight after a switch began before it."""
        if self._unclaimed:
            self.stop()
            self._send(connection, self._tape.audio(self._tape.begin(turn_id, KEPT_S)))
            self._timer = asyncio.get_running_loop().call_later(0, self._settle)

    def close_orphans(self) -> None:
        """Give up on a lost connection's transcripts, once the new one has had its chance to hear that speech.

        Any sooner, and the turn would seem to be over and to have had no words.
        """
        orphans, self._orphans = self._orphans, {}
        for item_id, text in orphans.items():
            self._emit(UserTranscript(item_id, text, final=True))

    def stop(self) -> None:
        self.holds_requests = self._unclaimed = False
        if self._timer:
            self._timer.cancel()

    def _settle(self) -> None:
        self.stop()
        self.close_orphans()
        self._on_settled()

    def _play_unclaimed(self, connection: Connection) -> None:
        self._unclaimed = False
        turn_id = f"recovered-{connection.opened_at:.3f}"
        item = self._tape.begin(turn_id, KEPT_S)
        self._tape.commit(turn_id)
        self._play_turn(connection, turn_id, item)
        self._timer = asyncio.get_running_loop().call_later(DIGEST_S, self._settle)

    def _play_turn(self, connection: Connection, item_id: str, item: Item) -> None:
        connection.begin_turn(item_id)
        self._send(connection, self._tape.audio(item))
        if item.revision is not None and connection.previewer:
            connection.previewer.preview_turn(item_id, item.revision)
        if item.end is not None:
            connection.commit_turn(item_id)

    def _send(self, connection: Connection, audio: bytes) -> None:
        step = self._tape.size(CHUNK_S)
        for at in range(0, len(audio), step):
            connection.send_audio(audio[at : at + step])
