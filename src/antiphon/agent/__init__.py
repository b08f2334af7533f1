"""What users write: agents, tools, hooks and profiles."""
