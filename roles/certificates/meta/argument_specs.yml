---
argument_specs:
  main:
    short_description: Internal. Replace expired certificates, and restart only the kubelet
    description:
      - All masters get theirs at once, so that etcd can then be restarted member by member.
    options: {}
