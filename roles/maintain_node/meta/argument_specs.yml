---
argument_specs:
  main:
    short_description: Internal. Drain, patch and reboot one batch of hosts
    options: {}
