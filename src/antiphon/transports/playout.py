"""The queue in front of a loudspeaker, which knows exactly what has left it."""

import threading
from collections import deque


class Playout:
    """Safe to fill from the event loop while a device's thread drains it. The session's pacing bounds it."""

    def __init__(self, rate: int) -> None:
        self._bytes_per_ms = rate / 500
        self._pieces: deque[tuple[str, bytes, int]] = deque()
        self._lock = threading.Lock()

    def add(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        with self._lock:
            self._pieces.append((response_id, pcm, end_ms))

    def clear(self) -> None:
        with self._lock:
            self._pieces.clear()

    def take(self, samples: int) -> tuple[bytes, dict[str, int]]:
        """Remove up to so many samples. Also return the position, in ms, that each response reaches with them."""
        taken = bytearray()
        reached: dict[str, int] = {}
        with self._lock:
            while self._pieces and (wanted := 2 * samples - len(taken)):
                response_id, pcm, end_ms = self._pieces.popleft()
                taken += pcm[:wanted]
                if rest := pcm[wanted:]:
                    self._pieces.appendleft((response_id, rest, end_ms))
                reached[response_id] = max(0, end_ms - round(len(rest) / self._bytes_per_ms))
        return bytes(taken), reached
