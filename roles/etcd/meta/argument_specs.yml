---
argument_specs:
  main:
    short_description: Internal. Run a member of etcd apart from the masters
    description:
      - Founds etcd, joins it, or changes or replaces the host's member. One that restarts first passes the health gate.
    options: {}
