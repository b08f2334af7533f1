"""All that surrounds the session in a run, and takes its steps."""
