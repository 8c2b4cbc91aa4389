---
argument_specs:
  main:
    short_description: Join a master
    description:
      - Waits for the other masters to be healthy, and for this one afterwards. Run it on one host at a time.
      - It takes the C(slipway_) settings and follows the plan. docs/operate/roles.md shows it in a play of your own.
    options: {}
