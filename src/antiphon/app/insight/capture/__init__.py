"""Turns a stored call into a scenario file."""

from antiphon.app.insight.capture.call import StoredCall
from antiphon.app.insight.capture.scenario import Capture, capture

__all__ = ["Capture", "StoredCall", "capture"]
