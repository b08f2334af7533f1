"""Sound as data: files, resampling, G.711 and echo cancellation."""
