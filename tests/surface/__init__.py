"""The public surface, read from the code. `make surface` writes down all that is made from it.

Each part gives `facts`, a line for each thing that is promised, and may give `reference`, the
generated blocks of docs/reference/. A fact is worded so that what is safe to do only adds lines,
and what breaks a user takes one away.
"""
