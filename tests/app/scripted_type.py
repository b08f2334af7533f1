"""Importing this makes "local" the scripted provider, so that commands run end to end with no model."""

import dataclasses

from antiphon.ports.models import Recognition
from antiphon.providers import cascade
from antiphon.testing.calls import ScriptedProvider
from antiphon.testing.scripted import Use


def create(name, settings):
    provider = ScriptedProvider({"story": "Once upon a time. " * 20, "look": Use("look"), "": "Fine."})

    async def transcribe(utterance):
        return Recognition("Have a look.")

    provider.recogniser.transcribe = transcribe
    return provider


cascade.LOCAL = dataclasses.replace(cascade.LOCAL, create=create)
