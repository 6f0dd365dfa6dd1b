"""The HTTP API: a thin way in to `Gate.call`."""
