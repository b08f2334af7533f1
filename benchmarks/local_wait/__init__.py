"""How long a caller waits with every model local, beside a plain pipeline of the same models."""
