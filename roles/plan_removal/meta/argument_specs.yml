---
argument_specs:
  main:
    short_description: Internal. Observe the hosts, and decide what a removal or a reset does
    description:
      - Changes nothing. Refuses with every problem at once, or prints the plan.
    options:
      plan_removal_operation:
        description: The playbook that is run.
        type: str
        required: true
        choices: [remove_node, reset]
