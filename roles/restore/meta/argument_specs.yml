---
argument_specs:
  main:
    short_description: Internal. Restore all masters together
    description:
      - It follows the plan, as in C(slipway.kubernetes.restore). Each task ends on all masters before the next begins.
    options: {}
