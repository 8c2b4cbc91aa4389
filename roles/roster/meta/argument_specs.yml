---
argument_specs:
  main:
    short_description: Find the cluster's hosts and their settings
    description:
      - It reads the inventory, and contacts no host.
    options: {}
