"""What the hosts' code acts on: disks, systemd, kubeadm, the kubelet, etcd and the API, all in memory."""
