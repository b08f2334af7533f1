"""The speech-to-speech vendors: a module or a folder for each, and what they share."""
