"""A limit on how quickly a peer may use something."""

import time


class Allowance:
    """A token bucket: it holds up to `burst`, and refills by `per_s` each second."""

    def __init__(self, per_s: float, burst: float) -> None:
        self.used = 0.0
        self._per_s = per_s
        self._burst = burst
        self._checked = time.monotonic()

    def take(self, amount: float) -> bool:
        now = time.monotonic()
        self.used = max(0.0, self.used - (now - self._checked) * self._per_s)
        self._checked = now
        if self.used + amount > self._burst:
            return False
        self.used += amount
        return True
