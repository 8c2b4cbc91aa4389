---
masters:
  hosts:
    m1: {ansible_host: 192.0.2.11}
    m2: {ansible_host: 192.0.2.12}
    m3: {ansible_host: 192.0.2.13}
nodes:
  children:
    zone_a:
      hosts:
        w1: {ansible_host: 192.0.2.21}
      vars:
        slipway_node_labels: {topology.kubernetes.io/zone: a}
    zone_b:
      hosts:
        w2: {ansible_host: 192.0.2.22}
      vars:
        slipway_node_labels: {topology.kubernetes.io/zone: b}
        slipway_node_kubelet_config: {maxPods: 200}
