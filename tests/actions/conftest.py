import pytest

from antiphon.runtime.actions import settlement
from antiphon.testing import memory_store


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(settlement, "PAUSES_S", (0, 0.001, 0.001))
    monkeypatch.setattr(memory_store, "LEASE_S", 0)
    monkeypatch.setattr(memory_store, "next_look_s", lambda operation: 0)
