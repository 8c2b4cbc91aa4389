---
argument_specs:
  main:
    short_description: Internal. Upgrade one batch of nodes' kubelets and runtimes
    options: {}
