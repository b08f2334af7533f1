"""Background tasks. `manager` starts and finds them, `run` carries one out, and `reports` takes word to the user."""
