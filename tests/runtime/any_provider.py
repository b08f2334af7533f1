"""A simulated call on the cascade or on a vendor's stand-in, with the same script for each."""

import re

from antiphon import tool
from antiphon.core.context import Message, ToolExchange
from antiphon.testing import ScriptedProvider, SimulatedCall, Use, vendors
from antiphon.testing.tones import ToneSpeech

KINDS = ["cascade", "openai", "xai", "qwen", "gemini"]


def _reply(replies, context):
    last = next((item for item in reversed(context) if getattr(item, "role", None) != "system"), Message("user", ""))
    if isinstance(last, ToolExchange):
        return f"Result: {last.output[:30]}"
    return next((reply for pattern, reply in replies.items() if re.search(pattern, last.text)), "All right then.")


def provider_of(kind, replies, speech):
    if kind == "cascade":
        return ScriptedProvider(lambda prompt: _reply(replies, prompt.context), speech)

    def answer(prompt):
        reply = _reply(replies, prompt.context)
        pieces = [reply] if isinstance(reply, str | Use) else reply
        calls = [vendors.Call(piece.name, piece.arguments) for piece in pieces if isinstance(piece, Use)]
        return vendors.Reply(" ".join(piece for piece in pieces if isinstance(piece, str)), calls, delay_s=0.3)

    script = vendors.Script(hear=lambda said: vendors.Said(speech.decode(said.pcm, said.rate)), answer=answer)
    return vendors.stand_in(kind, script).provider()


def call_on(kind, agent, replies, **options):
    speech = ToneSpeech()
    return SimulatedCall(agent, {}, providers=[provider_of(kind, replies, speech)], speech=speech, **options)


def heard(call):
    return [ended["heard_text"] for ended in call.payloads("assistant.turn.ended") if ended["heard_text"]]


def payment_tool():
    paid = []

    @tool(confirm="Send {euros} euros?")
    async def pay(euros: int) -> str:
        """Pay."""
        paid.append(euros)
        return "Sent."

    return pay, paid
