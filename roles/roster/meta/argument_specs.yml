---
argument_specs:
  main:
    short_description: Find the cluster's hosts and their settings
    description:
      - It reads the inventory, and contacts no host.
    options:
      roster_operation:
        description: The playbook that the settings are checked for. An unknown one is an error.
        type: str
        default: site
