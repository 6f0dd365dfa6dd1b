"""What is stored or signed. tests/formats opens a database of each kept format."""

from gatekeeper.rules import chain
from gatekeeper.rules.views import Checkpoint
from tests.formats.test_kept import FORMATS
from tests.log.test_documented import written


def facts():
    yield f"log format {chain.FORMAT} hashes {', '.join(sorted(chain.HASHED))}"
    yield from (f"log record has {name} beside its hash" for name in chain.BESIDE)
    yield from (f"log checkpoint has {name}" for name in Checkpoint.__struct_fields__)
    for type_, keys in written():
        yield f"log record {type_}"
        yield from (f"log record {type_} has data.{key}" for key in keys)
    yield from (f"database format {format_} opens" for format_ in FORMATS)
