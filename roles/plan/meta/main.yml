---
galaxy_info:
  description: Read the hosts' state and plan the changes
  standalone: false
