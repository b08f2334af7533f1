"""The test kit: virtual time, scripted providers, simulated callers and scenarios."""
