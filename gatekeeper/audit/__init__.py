"""Checks log files with no server: the readers feed a monitor that lives in memory."""
