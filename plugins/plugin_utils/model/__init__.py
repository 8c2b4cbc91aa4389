"""The inventory, the nodes in it, and what was observed of them."""
