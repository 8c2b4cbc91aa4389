---
- name: Set up the kernel, swap and ufw or firewalld, and install the binaries
  tags: [slipway_if_binaries]
  slipway.kubernetes.prepare:
    concerns: [system, programs]

- name: Run the container runtime, add the images, and set up the node's services
  tags: [slipway_if_services]
  slipway.kubernetes.prepare:
    concerns:
      [firewall, runtime, images, balancer, ipvs, network, kubelet, backup_timer, renew_timer, permissions, settings]
