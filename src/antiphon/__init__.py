"""A runtime for live, full-duplex voice agents."""
