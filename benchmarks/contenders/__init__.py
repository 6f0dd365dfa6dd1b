"""Programs that each take effects through their whole life. `driver.py` says how.

A peer's runs in an environment of its own, which holds the versions in its `.txt` file.
"""
