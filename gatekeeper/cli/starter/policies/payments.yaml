action: payments.transfer
kind: transfer
identity: [args.invoice]            # one payment for each invoice, however it is worded
ignore: [args.reference]            # a retry may reword this
lookalike: [args.to, args.amount]   # the same payment for another invoice needs a person
summary: "Pay {args.to} {args.amount} for invoice {args.invoice}"
destination: caller                 # the guarded function performs it
hold: 30s                           # time to stop it
notify: [payments]
rules:
  - {when: args.amount > 1000, approvals: 1, reason: Large transfer}
  - {when: args.amount <= 0, deny: true, reason: The amount must be positive}
