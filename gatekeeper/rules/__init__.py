"""The pure rules. State, a command and the time go in; new state and records come out.

Read these five first, in order:

    effect      what is known of an effect
    world       all else that a decision depends on: the time, the rulebook and the freezes
    change      what a rule returns
    life        the commands, from `accept` to `release`
    clearing    `waiting_for`, the one check before anything leaves

The rest, by the question that they answer:

    Is it the same act again?       intake, identity, repeats
    May it leave, and when?         states, waits, window, schedule, budgets, accounts, quarantine,
                                    reviews, canary
    Did it arrive?                  attempts, read_back, restoring
    Who is told, and what?          people, rota, notices, cards, outlook, approving, differences
    What does a policy say?         policy, conditions, cost, paths, templates, undo, reads,
                                    watching, rulebook, policy_checks, version
    What would it do?               forecast, explanation, cases, rehearsal
    Can it be undone?               rewind, rewind_views
    What does the outside see?      access, views, present, messages, feeds, errors
    What must it not see?           masking, notes, veil, erasure
    What does the log prove?        chain, verify, history, tags, questions
    Did anyone look in time?        attention, openings, report
    How much is too much?           limits, quotas, fairness, seldom
    How are values spelt?           exact, schema, text, times, spreadsheet
"""
