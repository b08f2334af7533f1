"""Calls over WebRTC. Only `settings` can be imported without the `webrtc` extra."""
