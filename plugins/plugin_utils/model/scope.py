"""What an operation may change on nodes that have joined. The table of operations gives each its scope."""

from enum import Flag, auto


class Scope(Flag):
    NOTHING = 0
    CERTIFICATES = auto()
    # All that follows from the settings: files, services and components.
    SETTINGS = auto()
    # Replacing a member whose data is damaged.
    ETCD_MEMBERS = auto()
    # The endpoint, encryption at rest, and a worker's role.
    TRANSITIONS = auto()
    KUBERNETES_VERSION = auto()
    # The versions of the runtime, the pod network and CoreDNS.
    OTHER_VERSIONS = auto()
