# Facts of real hosts, all on x86-64, from three public records. The two that describe a system saw different machines.
# - chef/os_release at 198876e (Apache-2.0): os_release.
# - voxpupuli/facterdb at 0b27918, facts/5.1 (Apache-2.0): kernel, device, ipv6, swap_partitions and selinux_enforces.
# - chef/fauxhai at 382114a (MIT, Seth Vargo and CustomInk): cgroup_mount, python, and the packages that concern a node.
ubuntu-22.04:
  os_release: [ID=ubuntu, ID_LIKE=debian]
  kernel: 5.15.0-144-generic
  device: enp0s3
  ipv6:
  - {ip: 'fd17:625c:f037:2:29:1eff:fe73:1fd5', temporary: false}
  swap_partitions: []
  selinux_enforces: false
  cgroup_mount: cgroup2
  python: '3.10'
  packages: [iproute2, iptables, mount, nftables, ufw, util-linux]
ubuntu-24.04:
  os_release: [ID=ubuntu, ID_LIKE=debian]
  kernel: 6.8.0-64-generic
  device: eth0
  ipv6:
  - {ip: 'fd17:625c:f037:2:a00:27ff:fe6d:e2c4', temporary: false}
  swap_partitions: []
  selinux_enforces: false
  cgroup_mount: cgroup2
  python: '3.12'
  packages: [iproute2, iptables, mount, nftables, systemd-resolved, ufw, util-linux]
rhel-8:
  os_release: [ID="rhel", ID_LIKE="fedora"]
  kernel: 4.18.0-513.5.1.el8_9.x86_64
  device: eth0
  ipv6:
  - {ip: 'fd17:625c:f037:2:a00:27ff:fe06:c1d2', temporary: false}
  swap_partitions: [/dev/mapper/rhel_rhel8-swap]
  selinux_enforces: true
  cgroup_mount: tmpfs
  python: '3.6'
  packages: [NetworkManager, iproute, util-linux]
rhel-9:
  os_release: [ID="rhel", ID_LIKE="fedora"]
  kernel: 5.14.0-362.8.1.el9_3.x86_64
  device: eth0
  ipv6:
  - {ip: 'fd17:625c:f037:2:a00:27ff:fe5f:a709', temporary: false}
  swap_partitions: [/dev/mapper/rhel_rhel9-swap]
  selinux_enforces: true
  cgroup_mount: cgroup2
  python: '3.9'
  packages: [NetworkManager, iproute, util-linux]
rocky-9:
  os_release: [ID="rocky", ID_LIKE="rhel centos fedora"]
  kernel: 5.14.0-570.28.1.el9_6.x86_64
  device: eth0
  ipv6:
  - {ip: 'fd17:625c:f037:2:64f4:6876:a0bc:6cca', temporary: false}
  swap_partitions: [/dev/sda1]
  selinux_enforces: true
  cgroup_mount: cgroup2
  python: '3.9'
  packages: [NetworkManager, firewalld, iproute, ipset, iptables-nft, nftables, util-linux]
alma-10:
  os_release: [ID="almalinux", ID_LIKE="rhel centos fedora"]
  kernel: 6.12.0-55.9.1.el10_0.x86_64
  device: eth0
  ipv6:
  - {ip: 'fd17:625c:f037:2:a00:27ff:fe50:c4eb', temporary: false}
  swap_partitions: []
  selinux_enforces: true
  cgroup_mount: cgroup2
  python: '3.12'
  packages: [NetworkManager, firewalld, iproute, ipset, iptables-nft, kernel-modules-extra, nftables, util-linux]
amazon-2023:
  os_release: [ID="amzn", ID_LIKE="fedora"]
  kernel: 6.1.155-176.282.amzn2023.x86_64
  device: enp0s3
  ipv6:
  - {ip: 'fd17:625c:f037:2:a00:27ff:febc:4451', temporary: false}
  swap_partitions: []
  selinux_enforces: false
  cgroup_mount: cgroup2
  python: '3.9'
  packages: [iproute, systemd-networkd, systemd-resolved, util-linux]
opensuse-16:
  os_release: [ID="opensuse-leap", ID_LIKE="suse opensuse"]
  kernel: 6.12.0-160000.20-default
  device: enp0s3
  ipv6:
  - {ip: 'fd17:625c:f037:2:f559:eb04:1620:75cc', temporary: true}
  - {ip: 'fd17:625c:f037:2:4d1e:a68:45bf:1a3c', temporary: false}
  swap_partitions: [/dev/sda3]
  selinux_enforces: false
  cgroup_mount: cgroup2
  python: '3.13'
  packages: [NetworkManager, firewalld, iproute2, nftables, util-linux]
