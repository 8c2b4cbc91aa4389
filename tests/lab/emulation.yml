# Settings for emulated guests, under which leases lapse and idle work fills both cores.
verify_tries: 400
slipway_kubeadm_patches:
  - kind: ClusterConfiguration
    controllerManager: {extraArgs: {leader-elect: "false", node-monitor-grace-period: 5m}}
    scheduler: {extraArgs: {leader-elect: "false"}}
    etcd: {local: {extraArgs: {heartbeat-interval: 500, election-timeout: 5000, log-level: error}}}
  - kind: InitConfiguration
    nodeRegistration: {kubeletExtraArgs: {housekeeping-interval: 60s}}
  - kind: JoinConfiguration
    nodeRegistration: {kubeletExtraArgs: {housekeeping-interval: 60s}}
