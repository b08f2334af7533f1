"""Turns a run of judged windows into the starts and ends of speech.

The network says whether there is speech, but says it late. The level of the last moments says when it changed.
"""

import numpy as np

from antiphon.models.speech_detection.silero import RATE, WINDOW_MS

HEARD_BYTES = 2 * RATE * 256 // 1000  # how far back an edge is looked for
_BLOCK_MS = 8

# Lower starts a few milliseconds sooner, and for many more breaths and barks.
_START = 0.6
# Speech often resumes softly, and missing that would talk over it.
_RESUME = 0.45
_RESUME_WITHIN_MS = 1500
# After two false alarms the room is taken to be noisy, and a start needs two windows at this probability.
_WARY_START = 0.8
_WARY_FOR_MS = 20_000
# A sound that is not this sure for this long was a false alarm.
_SURE = 0.9
_SURE_MS = 96

# Under this probability, speech has ended once the level has been down for `_GAP_MS`.
_FADING = 0.6
_GAP_MS = 64  # shorter gives the reply a head start, and wastes more recognitions on the closure of a "t"
# Noise can hold the level up, so this long under `_SILENT` ends speech too.
_SILENT = 0.35
_SILENT_MS = 64
# A block counts as sound at 7 dB over the background, within these shares of the voice's peak.
_OVER_BACKGROUND = 2.2
_FAINTEST = 0.005
_CLEARLY_LOUD = 0.04

# The network misses voices that peak under about -45 dBFS, so quiet ones are raised towards this peak.
_COMFORTABLE_PEAK = 0.06
_MAX_GAIN = 30.0
_VOICE_LIKE = 0.15
_VOICE_DECAY = 0.993  # 2 dB for each second of voice; silence leaves it alone, so that no gain creeps in
# It also misses clipped words at full scale, so loud sounds are lowered, for no more than half a second afterwards.
_LOUDEST_PEAK = 0.2
_RECENT_DECAY = 0.9


class EdgeTracker:
    def __init__(self) -> None:
        self.speaking = False
        self.gain = 1.0  # to apply to the next window
        self._boost = 1.0
        self._voice_peak = self._recent_peak = 0.0
        self._now_ms = 0
        self._run_ms = 0  # of evidence for the other state
        self._sure_ms = 0
        self._resume_until_ms = 0
        self._alarm_ms = -_WARY_FOR_MS
        self._wary_until_ms = 0
        self._edge_ms = 0

    def step(self, speech: float, peak: float, pcm: bytearray) -> int | None:
        """Take the window that ends at `pcm[HEARD_BYTES]`. If it flips `speaking`, say how many ms ago that came."""
        self._now_ms += WINDOW_MS
        if speech > _VOICE_LIKE:
            self._voice_peak = max(peak, self._voice_peak * _VOICE_DECAY, _COMFORTABLE_PEAK / _MAX_GAIN)
            self._boost = max(1.0, _COMFORTABLE_PEAK / self._voice_peak)
        self._recent_peak = max(peak, self._recent_peak * _RECENT_DECAY)
        self.gain = (
            _LOUDEST_PEAK / self._recent_peak if self._recent_peak * self._boost > _LOUDEST_PEAK else self._boost
        )
        ago_ms = self._ended(speech, pcm) if self.speaking else self._started(speech)
        if ago_ms is None:
            return None
        ago_ms = min(ago_ms, self._now_ms - self._edge_ms)  # edges keep their order
        self.speaking, self._run_ms, self._sure_ms, self._edge_ms = not self.speaking, 0, 0, self._now_ms - ago_ms
        return ago_ms

    def _started(self, speech: float) -> int | None:
        if self._now_ms < self._resume_until_ms:
            threshold, needed_ms = _RESUME, WINDOW_MS
        elif self._now_ms < self._wary_until_ms:
            threshold, needed_ms = _WARY_START, 2 * WINDOW_MS
        else:
            threshold, needed_ms = _START, WINDOW_MS
        self._run_ms = self._run_ms + WINDOW_MS if speech >= threshold else 0
        return self._run_ms + WINDOW_MS // 2 if self._run_ms >= needed_ms else None

    def _ended(self, speech: float, pcm: bytearray) -> int | None:
        self._sure_ms += WINDOW_MS * (speech >= _SURE)
        self._run_ms = self._run_ms + WINDOW_MS if speech < _SILENT else 0
        if speech >= _FADING:
            return None
        quiet_ms = self._quiet_ms(pcm)
        if quiet_ms < _GAP_MS:
            if self._run_ms < _SILENT_MS:
                return None
            quiet_ms = max(quiet_ms, self._run_ms)
        self._learn_from_sound()
        return quiet_ms

    def _learn_from_sound(self) -> None:
        if self._sure_ms >= _SURE_MS:
            self._resume_until_ms = self._now_ms + _RESUME_WITHIN_MS
            self._alarm_ms = -_WARY_FOR_MS
        elif self._now_ms >= self._resume_until_ms:
            if self._now_ms - self._alarm_ms < _WARY_FOR_MS:
                self._wary_until_ms = self._now_ms + _WARY_FOR_MS
            self._alarm_ms = self._now_ms

    def _quiet_ms(self, pcm: bytearray) -> int:
        """How long the level has stayed near the background's, or far under the voice's."""
        samples = np.frombuffer(pcm[:HEARD_BYTES], np.int16)
        blocks = samples.reshape(-1, _BLOCK_MS * RATE // 1000)[::-1].std(axis=1) / 32768
        background = blocks[: WINDOW_MS // _BLOCK_MS].mean()
        threshold = min(
            max(background * _OVER_BACKGROUND, self._voice_peak * _FAINTEST), self._voice_peak * _CLEARLY_LOUD
        )
        loud = np.flatnonzero(blocks > threshold)
        return int(loud[0]) * _BLOCK_MS if len(loud) else 0
