"""A running node: the background services that move effects along.

Each service does one bounded pass at a time, which a test can call.
"""
