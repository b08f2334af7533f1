"""One turn of the user's, and what is known of it.

A turn opens at the first sign of speech, from any source, and lasts across pauses. Once every source is silent it is
judged by its words where they are known, and by the clock where they need not be.
"""

from dataclasses import dataclass, field, replace

from antiphon.core.commands import Purpose, Transcribe
from antiphon.core.inputs import Connected, Source, SpeechStarted, SpeechStopped, WordsJudged
from antiphon.core.responses import Response
from antiphon.core.step import Step

MAX_TURN_MS = 60_000  # endless speech or music is answered as far as it got
BRIEF_MS = 1_200  # backchannels and coughs are shorter than this
PROBE_MS = 1_500  # how often a long overlap is transcribed, to tell a person from a noise
# A vendor transcribes only closed items. Closing one at every hint of silence would cut words apart.
ITEM_SILENCE_MS = 250
# How long a vendor gets to notice speech that we detected. A paused answer cannot wait as long.
CONFIRM_MS, CONFIRM_BRIEF_OVERLAP_MS = 3_000, 700
VENDOR_LIMIT_MS = 3_000  # for a transcript or a reply of its own to come, once the turn is silent
PREVIEW_LIMIT_MS = 60_000  # a cascade always answers; this only bounds a broken one


@dataclass(slots=True)
class Turn:
    id: str
    started_ms: int
    confirmed: bool  # the provider knows of it

    # Its sound
    speaking: set[Source] = field(default_factory=set)
    stretches: int = 0  # as detected here
    resumed_ms: int = 0
    stopped_ms: int = 0
    wait_ms: int = 0  # the silence that will end it
    vendor_heard_end: bool = False
    vendor_sign_ms: int = 0  # when the vendor last showed that it is working on this turn

    # Its words
    revision: int = 0  # rises with each new sound and each request for words, so that stale ones can be told
    transcribing: bool = False
    probed_ms: int = 0
    words: WordsJudged | None = None  # of all that was said
    earlier_words: WordsJudged | None = None  # of what was said before the last sound
    noise: bool = False  # no reason to pause: it was found to have no words, or its sound has passed
    nodded: bool = False  # its words so far are a backchannel, and the answer need not wait for them to be final

    # Its reply
    respond: bool = True
    reply: Response | None = None  # held until the turn is committed
    reply_failed: bool = False  # so it is not asked for again until somebody is waiting

    # What it did to the agent
    cut: Purpose | None = None  # the kind of response that it cut short
    spoke_over: str | None = None  # the id of a response that it could not interrupt
    held_line: bool = False  # it kept the call from ending, so even a bare "wait" is answered

    @property
    def detected(self) -> bool:
        """Heard here, which times it better than a vendor's word."""
        return self.stretches > 0

    @property
    def brief(self) -> bool:
        return not self.speaking and self.stopped_ms - self.started_ms < BRIEF_MS

    @property
    def ends_ms(self) -> int:
        return self.stopped_ms + self.wait_ms

    def start(self, speech: SpeechStarted) -> None:
        self.speaking.add(speech.source)
        self.revision += 1
        self.transcribing = self.noise = self.nodded = False
        self.earlier_words, self.words = self.words or self.earlier_words, None
        if speech.source == "provider":
            self.confirmed = True
        else:
            self.stretches += 1
            self.resumed_ms = self.probed_ms = speech.at_ms

    def stop(self, silence: SpeechStopped) -> None:
        if silence.source not in self.speaking:
            return
        self.speaking.remove(silence.source)
        self.vendor_heard_end = silence.source == "provider" and not self.speaking
        if silence.source != "provider" or not self.detected:
            self.stopped_ms, self.wait_ms, self.respond = silence.at_ms, silence.wait_ms, silence.respond

    def judge(self, words: WordsJudged) -> None:
        self.confirmed = True
        if words.final and not self.speaking and words.revision in (None, self.revision):
            self.words = words
            self.wait_ms = self.wait_ms and words.wait_ms  # a released button waits for nothing
        elif words.revision == self.revision:
            self.noise = words.meaning == "nothing"
        elif words.final and words.revision is None:
            self.earlier_words = words
        else:
            self.nodded = self.brief and words.brief and words.meaning == "backchannel"

    def bound_speech(self, step: Step) -> None:
        """Neither endless sound nor a lost end of speech may keep the floor."""
        if self.speaking and step.due(self.started_ms + MAX_TURN_MS):
            self.speaking.clear()
            self.stopped_ms, self.wait_ms = step.now_ms, 0
        elif self.speaking == {"provider"} and self.detected and step.due(self.stopped_ms + 2 * VENDOR_LIMIT_MS):
            self.speaking.clear()

    def ask_for_words(self, step: Step, link: Connected, *, overlapping: bool) -> None:
        if link.turn_control != "core" or not self.detected:
            return
        if self.speaking:
            if not (link.previews and overlapping and step.due(self.probed_ms + PROBE_MS)):
                return
            self.probed_ms = step.now_ms
            step.due(self.probed_ms + PROBE_MS)
        elif self.transcribing or not (link.previews or step.due(self.stopped_ms + min(self.wait_ms, ITEM_SILENCE_MS))):
            return
        else:
            self.transcribing = True
        self.revision += 1
        step.emit(Transcribe(self.id, self.revision))

    def verdict(self, step: Step, link: Connected, *, overlapping: bool, gated: bool) -> WordsJudged | None:
        """What the silent turn amounts to, or None while that is still open."""
        nothing, speech = WordsJudged(self.id, "nothing"), WordsJudged(self.id, "speech", final=False)
        if link.previews:
            return self.words or (nothing if step.due(self.stopped_ms + PREVIEW_LIMIT_MS) else None)
        if link.turn_control == "core" and self.detected and not self.transcribing:
            return None
        if not self.confirmed:
            limit_ms = CONFIRM_BRIEF_OVERLAP_MS if overlapping and self.brief else CONFIRM_MS
            return nothing if step.due(self.stopped_ms + limit_ms) else None
        if self.words and self.words.approval != "no" and gated and self.stretches > 1:
            # A vendor's words may be of one stretch alone, with a "no" still on its way.
            if not (self.vendor_heard_end or step.due(self.stopped_ms + VENDOR_LIMIT_MS)):
                return None
            return self.words if self.words.word_count >= self.stretches else replace(self.words, approval="unclear")
        if self.words:
            # The vendor's model hears the sound itself, so a long turn stands even if its transcription failed.
            return speech if self.words.meaning == "nothing" and not self.brief else self.words
        if self.noise and not self.cut:
            return nothing if step.due(self.stopped_ms + VENDOR_LIMIT_MS) else None
        if not (gated or (overlapping and self.brief)):
            return speech
        if not step.due(self.stopped_ms + VENDOR_LIMIT_MS):
            return None
        # Words that do not cover the whole turn can refuse, but never approve.
        earlier = self.earlier_words or speech
        return replace(earlier, final=False, approval="no" if earlier.approval == "no" else "unclear")
