"""A client that writes all the time, and what became of its writes."""

import itertools
import json
import time
from pathlib import Path

from scenarios.harness import BUSYBOX, eventually


class Writes:
    namespace = "writer"

    def __init__(self, lab, worker, on="m1"):
        self._lab, self._worker, name = lab, worker, self.namespace
        lab.kubectl(f"create namespace {name}", on)
        lab.kubectl(f"-n {name} create rolebinding writer --clusterrole=edit --serviceaccount={name}:default", on)
        lab.put(worker, f"/root/{name}/writer.py", Path(__file__).with_name("writer.py").read_text())
        # A client before a restore may have left a log, with the same names.
        lab.put(worker, f"/root/{name}/acknowledged", "")
        self.renew(on)
        self._undone = set()
        self._start()
        eventually(self._acknowledged)
        self._since = time.time()

    def renew(self, on="m1"):
        """It gets a token of the key that signs now."""
        token = eventually(lambda: self._lab.kubectl("-n writer create token default --duration=3h", on))
        self._lab.put(self._worker, "/root/writer/token", token)

    def _start(self):
        self._lab.ssh(self._worker, "systemd-run --unit=writer python3 /root/writer/writer.py writer")

    def _acknowledged(self):
        rows = map(str.split, self._lab.ssh(self._worker, f"cat /root/{self.namespace}/acknowledged").splitlines())
        return {name: float(moment) for name, moment in rows}

    def excuse(self, began, ended):
        """A restore undoes what was written between its backup and its own end."""
        self._undone |= {name for name, moment in self._acknowledged().items() if began <= moment <= ended}

    def assert_none_lost(self, during, on="m1"):
        acknowledged = self._acknowledged()
        listed = self._lab.kubectl(f"-n {self.namespace} get configmaps -o name", on)
        lost = set(acknowledged) - self._undone - set(listed.replace("configmap/", "").split())
        assert not lost, f"{during}: {len(lost)} acknowledged writes are lost, such as {min(lost)}"

    def check(self, during, on="m1", longest=10):
        """No acknowledged write is lost, and since the last check no gap reached `longest` seconds."""
        now = time.time()
        acknowledged = eventually(lambda: max((found := self._acknowledged()).values()) > now and found, 30)
        self.assert_none_lost(during, on)
        moments = itertools.pairwise(acknowledged.values())
        gap, began = max((later - earlier, earlier) for earlier, later in moments if later > self._since)
        self._since = now
        print(f"--- {during}: longest gap {gap:.1f} s; {len(acknowledged)} acknowledged writes so far, none lost")
        assert gap < longest, f"{during}: no write was acknowledged for {gap:.1f} s from {time.ctime(began)}"

    def stop(self):
        self._lab.ssh(self._worker, "systemctl stop writer")


class PodWrites(Writes):
    """The same from a pod, through the Service, with the host's Python."""

    namespace, pod = "caller", ""

    def renew(self, on="m1"):
        """A new pod takes over."""
        old, self.pod = self.pod, f"p{int(time.time())}"
        folders = {"usr": "/usr", "lib": "/lib", "lib64": "/lib64", "own": "/root/caller"}
        container = {
            "name": "caller",
            "image": BUSYBOX,
            "command": ["/usr/bin/python3", "/root/caller/writer.py", "caller"],
            "volumeMounts": [{"name": name, "mountPath": path} for name, path in folders.items()],
        }
        volumes = [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()]
        spec = {
            "nodeName": self._worker,
            "terminationGracePeriodSeconds": 0,
            "containers": [container],
            "volumes": volumes,
        }
        metadata = {"name": self.pod, "ownerReferences": self._lab.stand_in_controller(on)}
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        eventually(lambda: self._lab.kubectl("-n caller apply -f -", on, stdin=pod))
        eventually(lambda: any(self.pod in name for name in self._acknowledged()))
        if old:
            self._lab.kubectl(f"-n caller delete pod {old}", on)

    def _start(self):
        pass

    def stop(self):
        self._lab.kubectl(f"-n caller delete pod {self.pod}")


class OutsideWrites(Writes):
    """The same from a host that is in no cluster, through the address that it is given."""

    def __init__(self, lab, address, host="client"):
        lab.do("add", host)
        lab.unlist(host)
        lab.put(host, "/etc/kubernetes/pki/ca.crt", lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt"))
        lab.put(host, "/etc/kubernetes/kubelet.conf", f"server: https://{address}:6443")
        super().__init__(lab, host)
