---
argument_specs:
  main:
    short_description: Internal. Check that the hosts show what the next turn relies on
    description: It comes before each turn that would otherwise cut a master or a node off.
    author: The Slipway contributors
    options:
      ground_name:
        description: What they must show.
        type: str
        required: true
        choices: [key_is_read, key_is_unused, endpoint_is_left, api_is_upgraded]
