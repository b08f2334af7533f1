"""A provider made of three parts: a recogniser, a language model and a voice."""

from antiphon.providers.cascade.provider import CascadeProvider
from antiphon.providers.cascade.settings import CASCADE, LOCAL, create_speaker

__all__ = ["CASCADE", "LOCAL", "CascadeProvider", "create_speaker"]
