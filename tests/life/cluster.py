"""The one cluster, with its settings, its data and its client."""

from scenarios import shop
from scenarios.credentials import assert_all_readable, write_secret
from scenarios.cuts import SshCut
from scenarios.harness import Lab, eventually
from scenarios.writes import Writes
from slipway_lab import bundle

OLD, NEW = "1.33.4", "1.34.3"
# A gap in service of this many seconds is an outage. A busy machine makes shorter ones.
OUTAGE = 30
# Well within slipway_reconnect_timeout.
BLIP = 12
FLOATING = "10.77.0.250"
CHANGED_SETTINGS = {
    "slipway_api_server_args": {"event-ttl": "2h"},
    "slipway_cert_sans": "API.example.com, 192.0.2.9",
    "slipway_floating_address": FLOATING,
}


class Cluster:
    def __init__(self, earlier):
        """Blank hosts or, to resume, a new cluster with the hosts, version and settings that `earlier` steps leave."""
        bundle.ensure(NEW)  # now, while no cluster needs the cores
        self.masters = ["m1", "m2"] if "removal" in earlier else ["m1", "m2", "m3"]
        self.workers = ["w1", "w2"] if "new-worker" in earlier and "removal" not in earlier else ["w1"]
        self.lab = Lab(len(self.masters), len(self.workers), NEW if "upgrade" in earlier else OLD, "--like", "mixed")
        self.blank_files = {host: self.lab.files(host) for host in self.hosts}
        self._configure()
        if "changed-flag" in earlier:
            self.lab.set(**CHANGED_SETTINGS)
        if "install" in earlier:
            self.lab.play()
            self.move_in()

    @property
    def hosts(self):
        return [*self.masters, *self.workers]

    def backups(self, host):
        return self.lab.ssh(host, "ls /var/backups/slipway", check=False).split()

    def _configure(self):
        self.lab.set(
            slipway_confirm="kubernetes",
            slipway_cert_lifetime="5y",
            slipway_static_pod_patches={"target": "etcd", "patch": {"metadata": {"labels": {"mine": "yes"}}}},
        )
        own = {"slipway_node_kubeadm_patches": {"kind": "KubeletConfiguration", "maxPods": 77}}
        self.lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(own))

    def move_in(self):
        """Start what users have in a cluster: a Secret, a workload and a client that writes."""
        write_secret(self.lab, "m1", "before")
        shop.deploy(self.lab)
        self.writes = Writes(self.lab, "w1")

    def assert_whole(self, after, longest=OUTAGE):
        """One cluster of the expected hosts, which has lost nothing and had no outage since the last call."""
        self.lab.assert_one_cluster(self.masters, self.workers)
        assert self.lab.cordoned() == []
        assert_all_readable(self.lab, self.masters, ["before"])
        self.writes.check(after, longest=longest)
        if "slipway_floating_address" in self.lab.settings():
            eventually(lambda: len(self.lab.holders(FLOATING, self.masters)) == 1, OUTAGE)
            ready = f"kubectl --server=https://{FLOATING}:6443 get --raw=/readyz"
            assert eventually(lambda: self.lab.ssh("m1", ready), OUTAGE) == "ok"

    def predicted_despite_blip(self, host, when, **options):
        """As `Lab.predicted`, while `host` loses SSH for some seconds."""
        check = self.lab.play("--check", "--diff", **options)
        with SshCut(self.lab, host, BLIP, when) as cut:
            real = self.lab.play(watch=cut.watch, **options)
        real.assert_predicted_by(check)
        return real
