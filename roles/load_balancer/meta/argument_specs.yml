---
argument_specs:
  main:
    short_description: Internal. Set up a host of load_balancers
    description:
      - HAProxy in front of the masters, and keepalived for a floating address.
    options: {}
