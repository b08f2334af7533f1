"""The facts of a run, and the expectations that are held against them."""
