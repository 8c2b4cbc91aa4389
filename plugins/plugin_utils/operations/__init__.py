"""One planner for each playbook, and the table of them."""
