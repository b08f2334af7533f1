"""The assistant that answers when no agent is given."""

from antiphon.agent.agent import Agent

# Short and plain, as the smallest local models follow little else.
INSTRUCTIONS = "You are a helpful voice assistant. Answer directly and briefly, without lists."

ASSISTANT = Agent()
