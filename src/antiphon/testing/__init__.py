"""The test kit: virtual time, scripted providers, simulated callers and scenarios."""

from antiphon.testing.caller import SimulatedCaller
from antiphon.testing.calls import ScriptedProvider, SimulatedCall
from antiphon.testing.memory_store import MemoryStore
from antiphon.testing.scripted import Use
from antiphon.testing.tones import LoudnessDetector, ToneSpeech
from antiphon.testing.virtual_time import run_virtual, virtual_time

__all__ = [
    "LoudnessDetector",
    "MemoryStore",
    "ScriptedProvider",
    "SimulatedCall",
    "SimulatedCaller",
    "ToneSpeech",
    "Use",
    "run_virtual",
    "virtual_time",
]
