"""Which words of a response lie before a point in its audio."""

import re
from bisect import bisect_right

# Past the last known point, assume a slow speaker: history must rather miss a heard word than hold an unheard one.
_SLOW_CHARS_PER_MS = 0.013
_SLOW_HAN_PER_MS = 0.0035
_HAN = "\u3040-\u30ff\u3400-\u9fff"
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
WORD = re.compile(rf"[{_HAN}][^\w\s]*|[^\s{_HAN}]+")


class Alignment:
    def __init__(self) -> None:
        self.text = ""
        self._chars = [0]
        self._times_ms = [0]

    def anchor(self, chars: int, audio_ms: int) -> None:
        """The first `chars` characters are spoken by `audio_ms`. Anchors may come in any order."""
        at = bisect_right(self._times_ms, audio_ms)
        self._times_ms.insert(at, audio_ms)
        self._chars.insert(at, chars)

    def text_at(self, audio_ms: int) -> str:
        """The whole words spoken by then."""
        if audio_ms <= 0:
            return ""
        at = bisect_right(self._times_ms, audio_ms) - 1
        chars, since_ms = self._chars[at], self._times_ms[at]
        if at + 1 < len(self._chars):
            rate = (self._chars[at + 1] - chars) / (self._times_ms[at + 1] - since_ms)
        else:
            rate = _SLOW_HAN_PER_MS if _HAN_CHARACTER.search(self.text, chars) else _SLOW_CHARS_PER_MS
        reached = chars + int((audio_ms - since_ms) * rate)
        end = 0
        for word in WORD.finditer(self.text, self.text.rfind(" ", 0, max(0, reached - 80)) + 1):
            # Punctuation takes no time to say.
            if word.start() + len(word[0].rstrip(".,;:!?…。，！？")) > reached:
                end = end or word.start()
                break
            end = word.end()
        return self.text[:end].strip()
