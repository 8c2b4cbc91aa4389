"""What every run goes through: reading the inventory and the hosts, deciding, and laying the turns out as plays."""
