"""Where replies come from: the cascade and one adapter for each vendor."""
