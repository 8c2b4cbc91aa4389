"""kubeadm's documents."""
