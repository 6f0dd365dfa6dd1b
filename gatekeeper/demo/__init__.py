"""The demonstrations: a scripted day at a small bank, and recorded runs played again."""
