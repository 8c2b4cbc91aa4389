---
argument_specs:
  main:
    short_description: Internal. Install Karmada, or bring it up to date
    description:
      - It takes the C(slipway_karmada_) settings, and follows the plan, as in C(slipway.kubernetes.karmada).
    options: {}
