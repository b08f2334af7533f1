"""Phone calls, through a carrier that streams them over a WebSocket."""
