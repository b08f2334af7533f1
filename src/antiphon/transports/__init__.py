"""How sound reaches a listener and comes back."""
