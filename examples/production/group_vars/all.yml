---
slipway_version: 1.36.4
slipway_cluster_name: production
slipway_kubeconfig_file: ~/.kube/production.conf

# Mount a disk at each of these two directories before the first run.
slipway_etcd_dir: /data/etcd
slipway_containerd_dir: /data/containerd
slipway_reserved: auto
slipway_expose_metrics: true

# Let a Prometheus outside the cluster reach the internal ports.
slipway_firewall_sources: 192.0.2.40

slipway_addons:
  - metrics-server
  - node-local-dns
  - local-path
  - name: metallb
    addresses: 192.0.2.240-192.0.2.250

  # An ingress controller. It gets its address from MetalLB.
  - name: traefik
    chart: oci://ghcr.io/traefik/helm/traefik
    version: 41.3.0
    namespace: traefik
    values:
      deployment: {replicas: 2}
      podDisruptionBudget: {enabled: true, minAvailable: 1}

  - name: cert-manager
    chart: oci://quay.io/jetstack/charts/cert-manager
    version: v1.21.1
    namespace: cert-manager
    values:
      crds: {enabled: true}
  - "{{ inventory_dir }}/files/issuer.yaml"
