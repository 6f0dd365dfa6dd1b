# Each call gives money away, and no argument says what for. So within a day the same amount is
# a retry, and another amount for the same customer needs a person.
action: send_certificate
kind: transfer
identity: [args.user_id, args.amount]
lookalike: [args.user_id]
remember: 24h
summary: "Give {args.user_id} a certificate for {args.amount}"
hold: 30s
