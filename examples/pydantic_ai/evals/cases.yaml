- id: refund-double-charge
  input: I was charged twice for order 41822.
  must_call:
    - lookup_order
    - {name: create_refund, arguments: {order_id: "41822", amount: 24.90}}
  in_order: true
  must_include: 24.90

- id: asks-for-order-number
  turns:
    - Where is my parcel?
    - It is order 41822.
  must_call: lookup_order
  must_not_call: create_refund
  must_include: shipped
