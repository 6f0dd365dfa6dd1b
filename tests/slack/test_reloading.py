"""A reload gives a running gate a new socket, and hangs up the old one."""

import signal
from contextlib import closing

from tests.reload.files import set_keys
from tests.support.served import Served, eventually
from tests.support.slack import DANA, PEOPLE, STRANGER, Slack


def test_taps_and_windows_go_on_over_the_new_socket(tmp_path, database, bank, real_time_slack):
    old = real_time_slack
    rules = [{"when": "args.amount > 1", "hold": "5m", "reason": "Large"}]
    served = Served(tmp_path, database, bank, hold="100ms", notify=["dana"], rules=rules)

    def reload():
        before = len(served.output)
        served.process.send_signal(signal.SIGHUP)
        eventually(lambda: "Reloaded" in served.output[before:], "the reload")

    with closing(Slack()) as new, served:
        old.add_to(served.config)
        large = served.start().pay("A-1", 500)
        message = eventually(lambda: old.messages[DANA], "the message")[0]
        [first] = eventually(lambda: old.sockets, "the socket")

        set_keys(served.config, people=PEOPLE | {"dana": PEOPLE["dana"] | {"slack": STRANGER}})
        reload()
        eventually(lambda: old.sockets and first not in old.sockets, "another socket")
        old.tap(DANA, message, "Approve")
        assert "does not know you" in eventually(lambda: old.whispers[DANA])[0].text
        old.tap(STRANGER, message, "Stop")
        eventually(lambda: message.text.startswith("It was stopped by dana"), "the update")

        new.add_to(served.config)
        reload()
        eventually(lambda: new.sockets and not old.sockets, "the move")
        served.pay("A-2", 1)
        bank.wait_until(lambda: bank.payments)  # only the new socket's pongs can run its window

        assert (served.now(large)["state"], len(new.sockets)) == ("stopped", 1)
        assert served.terminate() == 0
    assert bank.payments == [("A-2", 1)]
    assert [no for no in ("Traceback", "Unclosed") if no in served.output] == []
