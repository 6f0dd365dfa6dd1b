# These set state and cost nothing, so a customer may change their mind: other arguments are
# another act. `remember` equals `hold` so that a prompt retry is a duplicate, yet in
# "set A, set B, set A" the first A is forgotten by the time that B has left.
action: modify_pending_order_address
kind: write
identity: [args]
summary: "Send order {args.order_id} to {args.address1}, {args.city} {args.zip}"
hold: 30s
remember: 30s
---
action: modify_user_address
kind: write
identity: [args]
summary: "Change the address of {args.user_id} to {args.address1}, {args.city} {args.zip}"
hold: 30s
remember: 30s
