"""The tests use the cluster that `make stack` does."""

from stack.postgres import Cluster, find_programs, free_port

__all__ = ["Cluster", "find_programs", "free_port"]
