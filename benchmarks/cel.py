"""Compares the CEL libraries for Python: `python -m benchmarks.cel [DIRECTORY]`.

Each is installed into a virtual environment of its own, which is kept if DIRECTORY is given.
"""

import json
import logging
import statistics
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

ROUNDS = 5
CASES = {
    "`1001 > 1000.5`": ("args.amount > 1000.5", 1001),
    "Decimal `1000.0000000000000001 > 1000`": (
        "args.amount > 1000",
        Decimal("1000.0000000000000001"),
    ),
    "`2**70 + 1 > 2**70`": ("args.amount > 1180591620717411303424.0", 2**70 + 1),
    '`"USD\\0x" != "USD"`': ("args.amount != 'USD'", "USD\0x"),
    "Misspelt `arg.amount`": ("arg.amount > 1000", 1),
    "Missing field": ("args.total > 1000", 1),
}


def cel_expr_python():
    from cel_expr_python import cel

    environment = cel.NewEnv(variables={"args": cel.Type.DYN})

    def evaluate(program, args):
        answer = program.eval(data={"args": args})
        if answer.type() == cel.Type.ERROR:
            raise ValueError(answer.value())
        return answer.value()

    return environment.compile, evaluate


def common_expression_language():
    import cel

    return cel.compile, lambda program, args: program.execute({"args": args})


def cel_python():
    import celpy

    environment = celpy.Environment(runner_class=celpy.CompiledRunner)
    return (
        lambda source: environment.program(environment.compile(source)),
        lambda program, args: bool(program.evaluate({"args": celpy.json_to_cel(args)})),
    )


LIBRARIES = {
    "cel-expr-python==0.1.4": cel_expr_python,
    "common-expression-language==0.10.0": common_expression_language,
    "cel-python==0.5.0": cel_python,
}


def measure(requirement):
    """Runs inside the library's own environment."""
    logging.disable()  # cel-python logs each error that it raises
    started = time.process_time()
    compile_, evaluate = LIBRARIES[requirement]()
    import_ms = 1000 * (time.process_time() - started)
    program, started = compile_("args.amount > 1000"), time.process_time()
    for amount in range(5000):
        evaluate(program, {"amount": amount})
    rate = 5000 / (time.process_time() - started)

    def outcome(source, amount):
        stage = "compiling"
        try:
            program, stage = compile_(source), "running"
            return str(evaluate(program, {"amount": amount})).lower()
        except Exception as error:
            return f"when {stage}: {str(error).splitlines()[0][:70]}"

    cases = {name: outcome(*case) for name, case in CASES.items()}
    print(json.dumps({"import_ms": import_ms, "rate": rate, "cases": cases}))


def install(requirement, directory):
    home = directory / f"cel-{requirement.partition('==')[0]}"
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    pip = [home / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", requirement], check=True)
    return home


def megabytes(home):
    [packages] = home.glob("lib/python*/site-packages")
    tools = ("pip", "setuptools", "pkg_resources", "_distutils")
    added = [entry for entry in packages.iterdir() if not entry.name.startswith(tools)]
    return sum(file.stat().st_size for entry in added for file in entry.rglob("*")) / 1e6


def run(requirement, home):
    # Isolated, or this file would be imported in place of the library that is called `cel`.
    command = [home / "bin/python", "-I", __file__, "--measure", requirement]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(directory):
    homes = {requirement: install(requirement, directory) for requirement in LIBRARIES}
    # In turns, so that a busy spell on the machine slows them all alike.
    rounds = [[run(*library) for library in homes.items()] for _ in range(ROUNDS)]

    def medians(figure):
        return [statistics.median(r[n][figure] for r in rounds) for n in range(len(homes))]

    rates = medians("rate")
    rows = {
        "": list(homes),
        "---": ["---"] * len(homes),
        "Installed": [f"{megabytes(home):.0f} MB" for home in homes.values()],
        "Import and set-up": [f"{ms:.0f} ms" for ms in medians("import_ms")],
        "Evaluations a second": [f"{rate:,.0f} ({rate / rates[0]:.2f})" for rate in rates],
        **{name: [result["cases"][name] for result in rounds[0]] for name in CASES},
    }
    for name, cells in rows.items():
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--measure", requirement]:
            measure(requirement)
        case [directory]:
            compare(Path(directory))
        case _:
            with tempfile.TemporaryDirectory() as directory:
                compare(Path(directory))
