---
galaxy_info:
  description: Initialise the cluster with kubeadm init
  standalone: false
