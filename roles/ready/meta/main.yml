---
galaxy_info:
  description: Finish the installation and wait until the cluster works
  standalone: false
