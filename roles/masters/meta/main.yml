---
galaxy_info:
  description: Join a master to the cluster
  standalone: false
