---
- name: Set up the kernel, swap and the firewall
  slipway.kubernetes.system:

- name: Install the programs
  slipway.kubernetes.programs:

- name: Run the container runtime
  slipway.kubernetes.service:
    name: runtime

- name: Add the images
  slipway.kubernetes.images:

- name: Set up the balancer, the pod network's service, the kubelet and the timers
  slipway.kubernetes.service:
    name: [balancer, ipvs, network, kubelet, timers]
