---
argument_specs:
  main:
    short_description: Read the hosts' state and plan the changes
    description:
      - This role locks the cluster, reads the state of each host, and prints the plan that the other roles follow.
      - It changes nothing except the lock. If it finds problems, it fails and lists all of them.
      - The C(roster) role must run first.
      - The role takes the C(slipway_) settings. See C(docs/operate/roles.md) for a complete playbook.
    options: {}
