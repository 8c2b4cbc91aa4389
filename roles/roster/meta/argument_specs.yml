---
argument_specs:
  main:
    short_description: Read the cluster's hosts and settings from the inventory
    description:
      - This role reads the cluster's hosts and their C(slipway_) settings from the inventory. It contacts no host.
      - Run this role first, before C(plan) and every other Slipway role.
      - See C(docs/operate/roles.md) for a complete playbook.
    options: {}
