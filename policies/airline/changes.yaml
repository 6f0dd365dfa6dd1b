# These set state and charge only for the difference, so a customer may change their mind: other
# arguments are another act. `remember` equals `hold` so that a prompt retry is a duplicate, yet
# in "set A, set B, set A" the first A is forgotten by the time that B has left.
action: update_reservation_flights
kind: write
identity: [args]
summary: "Change the flights of {args.reservation_id} to {args.flights}, in {args.cabin}"
hold: 30s
remember: 30s
---
action: update_reservation_baggages
kind: write
identity: [args]
summary: "Set the bags of {args.reservation_id} to {args.total_baggages}, {args.nonfree_baggages} paid"
hold: 30s
remember: 30s
---
action: update_reservation_passengers
kind: write
identity: [args]
summary: "Change the passengers of {args.reservation_id} to {args.passengers}"
hold: 30s
remember: 30s
