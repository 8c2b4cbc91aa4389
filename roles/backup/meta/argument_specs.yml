---
argument_specs:
  main:
    short_description: Internal. Take a backup to the controller
    description:
      - etcd's snapshot, the CAs and the encryption key, from a master that was observed in this run.
    options: {}
