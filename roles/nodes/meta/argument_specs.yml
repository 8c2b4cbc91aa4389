---
argument_specs:
  main:
    short_description: Join workers to the cluster
    description:
      - This role joins workers to the cluster in parallel. The workers share one short-lived bootstrap token, which the
        role deletes afterwards.
      - The C(roster), C(plan) and C(prepare) roles must run first, and for a new cluster also C(master0).
      - The role takes the C(slipway_) settings. See C(docs/operate/roles.md) for a complete playbook.
    options: {}
