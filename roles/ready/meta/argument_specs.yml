---
argument_specs:
  main:
    short_description: Finish the installation and wait until the cluster works
    description:
      - This role sets the nodes' labels and taints, installs CoreDNS, and waits for the nodes and the pod network.
      - It tests pod traffic and DNS from each host of the play. It then applies the add-ons, unlocks the cluster and
        prints a summary.
      - The C(roster) and C(plan) roles must run first. Run this role last, after every host has joined.
      - The role takes the C(slipway_) settings. See C(docs/operate/roles.md) for a complete playbook.
    options: {}
