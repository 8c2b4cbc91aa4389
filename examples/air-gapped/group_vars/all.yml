---
slipway_version: 1.36.4
slipway_bundle: ~/kubernetes-1.36.4.tar
# The masters serve the bundle's images, so that a node need not hold them all.
slipway_embedded_registry: true
slipway_addons: [metrics-server, local-path]
# Your own images, to include in the bundle.
slipway_extra_images: [docker.io/library/busybox:1.37.0]
