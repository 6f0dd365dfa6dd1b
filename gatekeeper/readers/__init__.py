"""Readers turn a log, in any format that they know, into events."""
