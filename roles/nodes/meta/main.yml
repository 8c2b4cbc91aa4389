---
galaxy_info:
  description: Join workers to the cluster
  standalone: false
