# Each call makes a new reservation and charges for it, so the same people on the same flights
# is one act, however it is paid for. Nothing is ignored: a booking that was refused is usually
# corrected in its payment, and that must count as a new request.
action: book_reservation
kind: transfer
identity: [args.user_id, args.flights, args.passengers]
# The same people, route and day on other flights may be a second booking of one trip.
lookalike: [args.passengers, args.origin, args.destination, args.flights.0.date]
summary: "Book {args.origin} to {args.destination} on {args.flights.0.date} for {args.user_id}"
hold: 30s
---
# A reservation is cancelled, and refunded, once.
action: cancel_reservation
kind: transfer
identity: [args.reservation_id]
summary: "Cancel reservation {args.reservation_id}"
hold: 30s
