---
argument_specs:
  main:
    short_description: Join a master to the cluster
    description:
      - This role joins a master (control-plane node) to the cluster. It waits for the other masters to be healthy
        before the join, and for the new master afterwards.
      - Run it on one host at a time, by setting the play's C(serial) to 1.
      - The C(roster), C(plan) and C(prepare) roles must run first, and for a new cluster also C(master0).
      - The role takes the C(slipway_) settings. See C(docs/operate/roles.md) for a complete playbook.
    options: {}
