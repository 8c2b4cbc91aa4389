---
- name: Set up the kernel, swap and ufw or firewalld, and install the binaries
  slipway.kubernetes.step:
    name: binaries

- name: Run the container runtime, add the images, and set up the node's services
  slipway.kubernetes.step:
    name: services
