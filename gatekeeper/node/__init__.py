"""A running node: the background services that move effects along.

Read `service.py` first, then `timers.py`, `sender.py` and `node.py`. Each service does one bounded
pass at a time, which a test can call.

    timers          ends windows, expires effects and lapses leases
    sender          makes the last check, and sends
    looker          asks a destination about what is in doubt
    courier         takes notices to a channel
    refresher       updates the messages that show an effect
    reviewers       calls a reviewer, by way of `relay`
    webhooks        posts the feeds, by way of `relay`
    on_call         follows PagerDuty
    herald          tells people of a new incident
    silence         finds the sources that have stopped reporting
    canary          tests the gate with an effect that must never leave
    rewinder        carries rewinds on
    checkpoints     signs the log
    witness         keeps those signatures outside the database
    retention       erases what is old enough

`parts` builds those that depend on the settings, from `channels` and `destinations`, and `reloader`
swaps them. `pace` spaces messages out, and `alarms` writes to the node's own output.
"""
