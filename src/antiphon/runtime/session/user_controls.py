"""What the user's end of a call does to a session: sound, text, keys and buttons, dropping and returning."""

from functools import partial

from antiphon.core import inputs
from antiphon.ports.transport import Transport
from antiphon.runtime.session.state import MAX_TEXT_CHARS, SessionState, check_text
from antiphon.words.approval import judge_reply


class UserControls(SessionState):
    _ended_early: str | None = None  # the reason, if it was told to end while it was starting

    def hear(self, pcm: bytes) -> None:
        self._parts.listening.microphone.hear(pcm)

    def played(self, response_id: str, audio_ms: int) -> None:
        self._parts.speaking.played(response_id, audio_ms)

    def truncate(self, response_id: str, audio_ms: int) -> None:
        """The listener stopped playing a response at this point."""
        speaking = self._live.speaking
        if speaking.current and speaking.current.id == response_id:
            self.interrupt()
        self._line.inbox.post(partial(speaking.truncate, response_id, audio_ms))

    def keypad(self, digit: str) -> None:
        if self._parts.is_open and not self.ended:
            self._parts.keypad.press(digit)

    def send_text(self, text: str, *, respond: bool = True, text_only: bool = False) -> str:
        """A typed turn. Returns its id. During secure entry any text but a refusal is the secret instead."""
        check_text(text)
        if self._parts.privacy.entry and judge_reply(text, language=self.language or "en") == "no":
            self._parts.privacy.cancel_entry("the user chose not to enter the value.")
        elif self.submit_secret(text.strip()):
            text, respond = "(entered securely)", False
        self._live.speaking.text_only_replies = text_only
        return self._live.listening.type(text.strip(), respond=respond)

    def decide(self, approved: bool) -> None:
        """Answer a read-back with a button. A yes counts only once the read-back has been heard."""
        self._submit(inputs.Decided(approved))

    def mute(self, muted: bool = True) -> None:
        reasons = self._parts.listening.microphone.silenced_by
        (reasons.add if muted else reasons.discard)("mute")

    def set_push_to_talk(self, enabled: bool) -> None:
        listening = self._parts.listening
        if enabled != listening.push_to_talk:
            self.abandon_turn()
            listening.push_to_talk = enabled
            self._hold_button(held=not enabled)

    def set_automatic_replies(self, enabled: bool) -> None:
        """While they are off, a spoken turn is committed and waits for `reply`."""
        self._parts.listening.automatic_replies = enabled

    def press(self) -> None:
        self._hold_button(held=True)
        self._line.inbox.post(partial(self._live.listening.speech_started, "button"))

    def release(self, respond: bool = True) -> None:
        self._line.inbox.post(partial(self._live.listening.speech_stopped, "button", respond=respond))
        self._hold_button(held=not self._parts.listening.push_to_talk)

    def abandon_turn(self) -> None:
        """Forget what the user has said in the open turn."""
        if self._parts.is_open:
            self._submit(inputs.TurnAbandoned())

    def interrupt(self) -> None:
        self._submit(inputs.InterruptRequested())

    def submit_secret(self, value: str) -> bool:
        """The value from a page's field, after `secure_entry.requested`. False if no tool is waiting for one."""
        return self._parts.privacy.submit_secret(value[:MAX_TEXT_CHARS])

    def hang_up(self, reason: str) -> None:
        if self._parts.is_open:
            self._submit(inputs.EndRequested(reason))
        else:
            self._ended_early = reason

    def detach(self) -> None:
        self.abandon_turn()
        self._submit(inputs.ListenerChanged(present=False))
        if not self.ended:
            self._line.publish("session.detached")

    async def attach(self, transport: Transport) -> None:
        """Carry on, from the last acknowledged position, with a transport of the same rates."""
        self._submit(inputs.ListenerChanged(present=False))
        self._line.transport = transport
        if utterance := self._parts.speaking.current:
            utterance.playout.move_to(transport)
        await transport.start(self)
        self._line.publish("session.resumed")
        self._submit(inputs.ListenerChanged(present=True))

    def _hold_button(self, *, held: bool) -> None:
        reasons = self._parts.listening.microphone.silenced_by
        (reasons.discard if held else reasons.add)("push_to_talk")
