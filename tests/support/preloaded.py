"""What the fork server imports, so that no process forked from it has to."""

import contextlib
import gc
import importlib
import pkgutil

import gatekeeper

LIBRARIES = (
    *("pytest", "alembic.command", "psycopg", "sqlalchemy.dialects.postgresql"),
    *("sqlalchemy.dialects.sqlite", "rich.console", "rich.table", "uvicorn.lifespan.on"),
    "tests.support.forked",
)
# These run a command, bring in frameworks that few tests want, or work only under Alembic.
LEFT_OUT = ("__main__", "integrations.", "streams.", "store.migrations.")

gc.disable()  # imports make little garbage
found = (module.name for module in pkgutil.walk_packages(gatekeeper.__path__, "gatekeeper."))
own = [name for name in found if not name.removeprefix("gatekeeper.").startswith(LEFT_OUT)]
for name in (*LIBRARIES, *own):
    with contextlib.suppress(ImportError):  # the process that needs it will say so
        importlib.import_module(name)
gc.freeze()
gc.enable()
