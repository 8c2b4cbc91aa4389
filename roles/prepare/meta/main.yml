---
galaxy_info:
  description: Prepare a host to become a Kubernetes node
  standalone: false
