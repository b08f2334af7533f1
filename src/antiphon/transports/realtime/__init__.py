"""The server's side of the OpenAI Realtime protocol: its events, items, responses and audio."""
