"""The system of record: state, log and outbox, on SQLite or PostgreSQL through the same code."""
