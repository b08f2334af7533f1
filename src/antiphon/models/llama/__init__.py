"""Answers and tool calls from a language model that llama.cpp runs."""

from antiphon.models.llama.model import DEFAULT_MODELS, LlamaModel

__all__ = ["DEFAULT_MODELS", "LlamaModel"]
