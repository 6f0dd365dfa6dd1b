"""`gatekeeper hook`. It starts in `guard.py`, and nothing may be imported before that."""
