# Each of these moves money, and the shop allows it once for an order, so the order is the
# identity. Nothing is ignored, not even `reason`: the shop checks every argument, and a call
# that corrects one after a refusal must count as a new request.
action: cancel_pending_order
kind: transfer
identity: [args.order_id]
summary: "Cancel order {args.order_id}: {args.reason}"
hold: 30s
---
action: modify_pending_order_items
kind: transfer
identity: [args.order_id]
summary: "In order {args.order_id}, replace {args.item_ids} with {args.new_item_ids}"
hold: 30s
---
action: modify_pending_order_payment
kind: transfer
identity: [args.order_id]
summary: "Pay for order {args.order_id} with {args.payment_method_id}"
hold: 30s
---
action: exchange_delivered_order_items
kind: transfer
identity: [args.order_id]
summary: "From order {args.order_id}, exchange {args.item_ids} for {args.new_item_ids}"
hold: 30s
---
action: return_delivered_order_items
kind: transfer
identity: [args.order_id]
summary: "From order {args.order_id}, return {args.item_ids} and refund {args.payment_method_id}"
hold: 30s
