"""Which rules these are. The log names them, so that a replay judges only what they decided."""

# Raise it when the same inputs would give other records than in the last release.
RULES_VERSION = 1
