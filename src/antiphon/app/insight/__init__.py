"""What calls were like: metrics, traces, logs and replay."""
