"""Small invented recordings in tau-bench's format, and the command line to play them."""

import json
import subprocess
import sys

from gatekeeper.demo.report import play_file

GATEKEEPER = [sys.executable, "-m", "gatekeeper"]


def tool_call(tool, args, id_="call_1"):
    arguments = args if isinstance(args, str) else json.dumps(args)
    return {"id": id_, "type": "function", "function": {"name": tool, "arguments": arguments}}


def asks(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def answer(result, id_="call_1"):
    return {"role": "tool", "tool_call_id": id_, "content": result}


def step(tool, args, result="done"):
    """A call and its result. Every step has the same call id, as in real logs some do."""
    return [asks(tool_call(tool, args)), answer(result)]


def booking(*, who="Ada", flight="ZZ100", date="2031-01-05", card="card_1"):
    return {
        "user_id": "ada_1",
        "origin": "OSL",
        "destination": "LIS",
        "flights": [{"flight_number": flight, "date": date}],
        "passengers": [{"first_name": who, "last_name": "Berg", "dob": "1990-01-01"}],
        "payment_methods": [{"payment_id": card, "amount": 200}],
    }


def book(result='{"reservation_id": "R1"}', **details):
    return step("book_reservation", booking(**details), result)


def cancel(reservation="R1", result="cancelled"):
    return step("cancel_reservation", {"reservation_id": reservation}, result)


def run(*steps, expected=None, task_id=7):
    """Message 0 is the user's, so the steps' calls are messages 1, 3, 5 and so on."""
    messages = [{"role": "user", "content": "Hello"}, *(m for step in steps for m in step)]
    recorded = {"task_id": task_id, "trial": 0, "traj": messages}
    if expected is not None:
        actions = [{"name": tool, "kwargs": args} for tool, args in expected]
        recorded["info"] = {"task": {"actions": actions}}
    return recorded


def write(directory, *runs):
    path = directory / "runs.json"
    path.write_text(json.dumps(runs, indent=1))
    return path


def play(directory, *runs, policies=None):
    return play_file(write(directory, *runs), policies)


def fates(report):
    return [item.fate for item in report.items]


def cli(*args, **options):
    command = [*GATEKEEPER, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
