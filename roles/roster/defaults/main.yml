---
# The collection's own playbooks give their name here.
roster_operation: ""
