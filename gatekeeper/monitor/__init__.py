"""The monitor: events go in, and findings and incidents come out. As pure as the rules."""
