"""The agent under load. Its three models are scripted; detection, turn-taking, pacing and the store are real."""

import asyncio
import dataclasses

from antiphon import Agent
from antiphon.ports.models import Recognition, Utterance
from antiphon.providers import cascade
from antiphon.testing import ScriptedProvider


def create(name: str, settings: object) -> ScriptedProvider:
    provider = ScriptedProvider({"": "Certainly. That has been taken care of."})

    async def transcribe(utterance: Utterance) -> Recognition:
        await asyncio.sleep(provider.recogniser.delay_s)
        return Recognition("Please move my appointment to Friday.")

    provider.recogniser.transcribe = transcribe
    return provider


cascade.LOCAL = dataclasses.replace(cascade.LOCAL, create=create)
agent = Agent("You answer the phone.")
