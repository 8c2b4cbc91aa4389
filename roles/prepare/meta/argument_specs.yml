---
argument_specs:
  main:
    short_description: Prepare a host to become a Kubernetes node
    description:
      - This role sets up a host's operating system, binaries, container runtime, images, API load balancer, network and
        kubelet.
      - Run it only on the hosts of the C(preparing) stage, because it restarts changed services on all of its workers
        at once. In your own play, it fails rather than restart a service on a running master.
      - The C(roster) and C(plan) roles must run first.
      - The role takes the C(slipway_) settings. See C(docs/operate/roles.md) for a complete playbook.
    options: {}
