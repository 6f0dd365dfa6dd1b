"""Writes the snapshots, schemas/ and the generated parts of docs/reference/."""

import argparse
import sys

from tests.surface import written

parser = argparse.ArgumentParser("python -m tests.surface", description=__doc__)
parser.add_argument("--break", dest="breaking", action="store_true", help="take promises away too")
breaking = parser.parse_args().breaking

changes = {part: written.changes(part) for part in written.PARTS}
for part, (gone, new) in changes.items():
    for sign, lines in (("-", gone), ("+", new)):
        print(*(f"{sign} {part}: {line}\n" for line in lines), sep="", end="")
if any(gone for gone, _ in changes.values()) and not breaking:
    sys.exit("Each line with a - breaks a promise, so nothing was written. See --help.")

texts = {written.snapshot(part): "\n".join(written.facts(part)) + "\n" for part in changes}
for path, text in (texts | written.generated()).items():
    path.parent.mkdir(exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        print(f"Wrote {path.relative_to(written.ROOT)}.")
