"""What is stored or signed. tests/formats opens databases that earlier releases made."""

from pathlib import Path

from gatekeeper.rules import chain
from gatekeeper.rules.views import Checkpoint
from gatekeeper.store import migrations
from tests.log.test_documented import written


def facts():
    yield f"log format {chain.FORMAT} hashes {', '.join(sorted(chain.HASHED))}"
    yield from (f"log record has {name} beside its hash" for name in chain.BESIDE)
    yield from (f"log checkpoint has {name}" for name in Checkpoint.__struct_fields__)
    for type_, keys in written():
        yield f"log record {type_}"
        yield from (f"log record {type_} has data.{key}" for key in keys)
    versions = Path(migrations.__file__).with_name("versions").glob("[0-9]*.py")
    yield from (f"database format {path.name.partition('_')[0]} opens" for path in versions)
