# What `observe` would report of each system once it is fit to be a node, where that differs from builders.host.
# Not captured. They follow each system's documentation and sources, but the device names, builds, firewall and swap
# are examples.
ubuntu-22.04: &ubuntu
  kernel: 5.15.0-119-generic
  package_manager: apt-get
  nameservers:
    /etc/resolv.conf: [127.0.0.53]
    /run/systemd/resolve/resolv.conf: [192.0.2.53]
  firewall: ufw
  swap_steps: [[turn off, swap /swap.img], [write, /etc/fstab], [mask, swap.target]]
ubuntu-24.04:
  <<: *ubuntu
  kernel: 6.8.0-45-generic
  firewall: null
rhel-8: &rhel
  kernel: 4.18.0-553.el8_10.x86_64
  python: /usr/bin/python3.12
  package_manager: dnf
  cgroup_version: 1
  selinux_off: [haproxy_connect_any, keepalived_connect_any]
  firewall: firewalld
  zones: {"": public, eth0: public}
  swap_steps: [[turn off, swap /dev/dm-1], [write, /etc/fstab], [mask, swap.target]]
rhel-9:
  <<: *rhel
  kernel: 5.14.0-570.12.1.el9_6.x86_64
  python: /usr/bin/python3.9
  cgroup_version: 2
  # With NetworkManager's dnsmasq, and the interface outside the default zone.
  nameservers:
    /etc/resolv.conf: [127.0.0.1]
    /run/NetworkManager/no-stub-resolv.conf: [192.0.2.53]
  zones: {"": public, eth0: internal}
rhel-10:
  <<: *rhel
  kernel: 6.12.0-124.52.2.el10_1.x86_64
  cgroup_version: 2
  # With zram-generator.
  swap_steps: [[turn off, swap /dev/zram0], [mask, swap.target]]
suse-15.6:
  kernel: 6.4.0-150600.21-default
  python: /usr/bin/python3.11
  package_manager: zypper
  firewall: firewalld
  zones: {"": public}
  units: {wicked.service: {exists: true, enabled: true, active: true}}
  swap_steps: [[turn off, swap /dev/vda3], [write, /etc/fstab], [mask, swap.target]]
suse-16:
  kernel: 6.12.0-160000.5-default
  python: /usr/bin/python3.13
  package_manager: zypper
  selinux_off: [haproxy_connect_any, keepalived_connect_any]
  firewall: firewalld
  zones: {"": public, eth0: public}
  swap_steps: [[mask, swap.target]]
