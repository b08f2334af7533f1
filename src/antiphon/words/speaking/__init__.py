"""From written text to what a synthesiser says."""
