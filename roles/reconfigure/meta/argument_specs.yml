---
argument_specs:
  main:
    short_description: Internal. Apply changes that restart something on a node
    description:
      - A master first passes the health gate. A component that does not come back gets its old files again.
    options: {}
