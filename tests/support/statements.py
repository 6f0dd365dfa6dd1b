"""Every story opens a new engine, and compiling the same SQL again was a fifth of its time."""

from functools import partial

from sqlalchemy.util import LRUCache

from gatekeeper.store import database


class _ByKindOfDatabase(LRUCache):
    """SQLAlchemy's key begins with the dialect, of which each engine has its own."""

    def get(self, key, default=None):
        return super().get(_shared(key), default)

    def __setitem__(self, key, compiled):
        super().__setitem__(_shared(key), compiled)


def _shared(key):
    dialect, *statement = key
    return dialect.name, *statement


def share_between_engines():
    """In this process only. One that a test starts compiles its own."""
    options = {"compiled_cache": _ByKindOfDatabase(2_000)}
    database.create_engine = partial(database.create_engine, execution_options=options)
