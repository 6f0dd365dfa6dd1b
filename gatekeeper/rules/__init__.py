"""The pure rules. State, a command and the time go in; new state and records come out.

Start with `life.py`, then `repeats.py`.
"""
