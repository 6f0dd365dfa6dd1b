"""One file for each check. `bypass` and `silent` need a live gate; the rest need only events."""
