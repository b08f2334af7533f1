"""The routes for phone calls. A carrier that is not configured has none."""
