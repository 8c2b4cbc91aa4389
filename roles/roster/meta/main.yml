---
galaxy_info:
  description: Read the cluster's hosts and settings from the inventory
  standalone: false
