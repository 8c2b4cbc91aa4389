"""kubeadm: the files and objects that its phases write. It refuses no configuration."""

import base64
import json
from functools import cache

import yaml

from plugins.module_utils.shared import etcd_members, layout

from . import api, controllers, etcd, network, trust
from .machine import API, CA

_SYSTEM, _APPS = "/api/v1/namespaces/kube-system", "/apis/apps/v1/namespaces/kube-system"
_CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
_SECTIONS = {API: "apiServer", "kube-controller-manager": "controllerManager", "kube-scheduler": "scheduler"}
_DNS_IMAGE = "registry.k8s.io/coredns/coredns:v1.12.1"


def images(version):
    own = [
        f"registry.k8s.io/kube-{name}:v{version}" for name in ("apiserver", "controller-manager", "scheduler", "proxy")
    ]
    return [*own, _DNS_IMAGE, "registry.k8s.io/pause:3.10.1", "registry.k8s.io/etcd:3.6.5-0"]


@cache
def _documents(text):
    return {document["kind"]: document for document in yaml.load_all(text, yaml.CSafeLoader)}


def _workload(kind, app, image, **spec):
    labels = {"k8s-app": app}
    template = {"metadata": {}, "spec": {"containers": [{"image": image}], "topologySpreadConstraints": []}}
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return {"kind": kind, "metadata": {"labels": labels}, "spec": spec}


class Kubeadm:
    def __init__(self, world, machine, flags, dry_run_folder=None):
        self._world, self._machine, self._disk, self._flags = world, machine, machine.disk, flags
        self._documents = _documents(self._disk.text(flags.get("config", "")))
        self._cluster = self._documents.get("ClusterConfiguration")
        self._manifests = dry_run_folder or layout.MANIFESTS_DIR

    def run(self, words):
        """What it prints. Raises OSError where it fails."""
        match words:
            case ["version"]:
                return f"v{self._machine.version_of('kubeadm')}"
            case ["config", "images", "list"]:
                return "\n".join(images(self._flags["kubernetes-version"].removeprefix("v")))
            case ["config", "validate"] | ["init" | "join", "phase", "preflight"]:
                pass
            case ["init", "phase", *phase]:
                self._phase(phase)
            case ["init"]:
                self._init()
            case ["join"]:
                self._join()
            case _:
                raise NotImplementedError(f"kubeadm {words}")
        return ""

    def _phase(self, phase):
        match phase:
            case ["kubelet-start"]:
                self._start_kubelet(self._documents.get("KubeletConfiguration", {}))
            case ["etcd", "local"]:
                self._write_etcd({"initial-cluster": f"{self._machine.name}={etcd_members.peer_url(self._ip)}"})
            case ["control-plane", name]:
                for pod in _SECTIONS if name == "all" else [f"kube-{name}"]:
                    self._write_component(pod)
            case ["upload-config", "kubeadm"]:
                self._put_config("kubeadm-config", {"ClusterConfiguration": json.dumps(self._cluster)})
            case ["upload-config", "kubelet"]:
                self._put_config("kubelet-config", {"kubelet": json.dumps(self._documents.get("KubeletConfiguration"))})
            case ["bootstrap-token"]:
                self._publish()
            case ["addon", "kube-proxy"]:
                self._add_proxy()
            case ["addon", "coredns"]:
                self._add_dns()
            case _:
                raise NotImplementedError(f"kubeadm init phase {phase}")

    @property
    def _ip(self):
        document = self._documents.get("InitConfiguration") or self._documents["JoinConfiguration"]
        flags = {each["name"]: each["value"] for each in document["nodeRegistration"].get("kubeletExtraArgs", ())}
        return flags.get("node-ip", self._machine.ip)

    @property
    def _admin(self):
        access = trust.from_kubeconfig(self._disk.text(layout.ADMIN_CONF), self._disk.text)
        return network.log_in(self._world, self._machine, *access)

    @property
    def _endpoint(self):
        return f"https://{self._cluster['controlPlaneEndpoint']}"

    def _put_config(self, name, data):
        self._admin.write(f"{_SYSTEM}/configmaps/{name}", {"data": data})

    def _start_kubelet(self, configuration):
        self._disk.put(layout.KUBELET_CONFIG, json.dumps(configuration))
        self._disk.put(layout.KUBELET_FLAGS, f'KUBELET_KUBEADM_ARGS="--node-ip={self._ip}"\n')
        self._machine.start(layout.KUBELET_UNIT)
        self._world.settle()

    def _write_etcd(self, peers):
        own = {"name": self._machine.name, "advertise-client-urls": etcd_members.client_url(self._ip)}
        section = self._cluster.get("etcd", {}).get("local", {})
        self._write_pod("etcd", images("")[-1], own | {"data-dir": layout.ETCD_DIR} | peers, section)

    def _write_component(self, pod):
        external, networking = self._cluster.get("etcd", {}).get("external"), self._cluster.get("networking", {})
        flags = {
            API: {
                "advertise-address": self._ip,
                "etcd-servers": ",".join(external["endpoints"]) if external else etcd_members.client_url("127.0.0.1"),
                "etcd-cafile": f"{layout.KUBERNETES_DIR}/{layout.ETCD_CA}",
                "etcd-certfile": f"{layout.KUBERNETES_DIR}/{layout.ETCD_CLIENT}.crt",
                "etcd-keyfile": f"{layout.KUBERNETES_DIR}/{layout.ETCD_CLIENT}.key",
                "secure-port": layout.API_PORT,
                "service-cluster-ip-range": networking.get("serviceSubnet"),
            },
            "kube-controller-manager": {"cluster-cidr": networking.get("podSubnet")},
        }.get(pod, {})
        image = f"registry.k8s.io/{pod}:{self._cluster['kubernetesVersion']}"
        self._write_pod(pod, image, flags, self._cluster.get(_SECTIONS[pod], {}))

    def _write_pod(self, pod, image, flags, section):
        flags = flags | {each["name"]: each["value"] for each in section.get("extraArgs", ())}
        command = [pod, *(f"--{name}={value}" for name, value in sorted(flags.items()) if value is not None)]
        folders = {"etcd-data": layout.ETCD_DIR} if pod == "etcd" else {"k8s-certs": layout.PKI_DIR}
        mounts = [{"name": name, "mountPath": path} for name, path in folders.items()]
        volumes = [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()]
        for extra in section.get("extraVolumes", ()):
            mounts.append({"name": extra["name"], "mountPath": extra["mountPath"]})
            volumes.append({"name": extra["name"], "hostPath": {"path": extra["hostPath"]}})
        container = {"name": pod, "image": image, "command": command, "volumeMounts": mounts}
        # Of the patches, only Slipway's own are applied.
        if on_trial := self._disk.text(f"{layout.PATCHES_DIR}/{pod}-custom999-trial+json.json"):
            container["image"], flag = (step["value"] for step in json.loads(on_trial))
            command.append(flag)
        if revision := self._disk.text(f"{layout.PATCHES_DIR}/{pod}-revision+strategic.json"):
            container["env"] = json.loads(revision)["spec"]["containers"][0]["env"]
        command += (
            step["value"]
            for step in json.loads(self._disk.text(f"{layout.PATCHES_DIR}/{pod}-member+json.json") or "[]")
        )
        manifest = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": pod},
            "spec": {"containers": [container], "volumes": volumes},
        }
        self._disk.put(f"{self._manifests}/{pod}.yaml", yaml.dump(manifest, Dumper=yaml.CSafeDumper), 0o600)

    def _publish(self):
        ca = base64.b64encode(self._disk.get(CA).content).decode()
        kubeconfig = f"certificate-authority-data: {ca}\nserver: {self._endpoint}\n"
        self._admin.write(_CLUSTER_INFO, {"data": {"kubeconfig": kubeconfig}})
        self._admin.write(f"{_SYSTEM}/secrets/bootstrap-token-abcdef", {"type": "bootstrap.kubernetes.io/token"})

    def _add_proxy(self):
        config = json.dumps(self._documents.get("KubeProxyConfiguration", {}))
        self._put_config("kube-proxy", {"config.conf": config, "kubeconfig.conf": f"server: {self._endpoint}"})
        image = f"registry.k8s.io/kube-proxy:{self._cluster['kubernetesVersion']}"
        daemons = _workload("DaemonSet", "kube-proxy", image, updateStrategy={"type": "RollingUpdate"})
        self._admin.write(f"{_APPS}/daemonsets/kube-proxy", daemons)

    def _add_dns(self):
        self._put_config("coredns", {"Corefile": "kubeadm's"})
        self._admin.write(f"{_APPS}/deployments/coredns", _workload("Deployment", "kube-dns", _DNS_IMAGE, replicas=2))
        self._admin.write(f"{_SYSTEM}/services/kube-dns", {"spec": {"clusterIP": "10.96.0.10"}})

    def _init(self):
        self._world.settle()
        for phase in (["upload-config", "kubeadm"], ["upload-config", "kubelet"], ["bootstrap-token"]):
            self._phase(phase)
        self._mark_master(self._admin, self._documents["InitConfiguration"])
        self._add_proxy()

    def _mark_master(self, server, document):
        path = f"{controllers.NODES}/{self._machine.name}"
        if not server.read(path):
            raise TimeoutError("the node has not registered")
        taints = document["nodeRegistration"].get(
            "taints", [{"key": layout.CONTROL_PLANE_ROLE, "effect": "NoSchedule"}]
        )
        patch = {"metadata": {"labels": {layout.CONTROL_PLANE_ROLE: ""}}, "spec": {"taints": taints}}
        server.write(path, api.merged(server.read(path), patch))

    def _join(self):
        document = self._documents["JoinConfiguration"]
        master, server = self._discover(document["discovery"])
        node = server.read(f"{controllers.NODES}/{self._machine.name}")
        if node and node["status"]["conditions"][0]["status"] == "True":
            raise FileExistsError("a Node with this name and the status Ready already exists")
        if not self._disk.is_file(layout.KUBELET_CONF):
            self._bootstrap(server, master)
        self._start_kubelet(json.loads(server.read(f"{_SYSTEM}/configmaps/kubelet-config")["data"]["kubelet"]))
        if "controlPlane" in document:
            self._cluster = json.loads(
                server.read(f"{_SYSTEM}/configmaps/kubeadm-config")["data"]["ClusterConfiguration"]
            )
            if "external" not in self._cluster.get("etcd", {}):
                self._join_etcd(etcd.Gateway(self._world, master), server.store)
            self._mark_master(server, document)

    def _discover(self, discovery):
        if "file" in discovery:
            access = trust.from_kubeconfig(self._disk.text(discovery["file"]["kubeConfigPath"]), self._disk.text)
            master = network.master_at(self._world, self._machine, *access)
            return master, network.log_in(self._world, self._machine, *access)
        token = discovery["bootstrapToken"]
        master = network.master_at(self._world, self._machine, f"https://{token['apiServerEndpoint']}", trust.Client())
        server = network.api_server(self._world, master)
        if not (server and server.read(f"{_SYSTEM}/secrets/bootstrap-token-{token['token'][:6]}")):
            raise PermissionError("the token is not valid")
        return master, server

    def _bootstrap(self, server, master):
        published = server.read(_CLUSTER_INFO)["data"]["kubeconfig"]
        identity = trust.kubelet_identity(
            self._machine.name, master.disk.text(CA), master.disk.text(f"{layout.PKI_DIR}/ca.key")
        )
        paths = "".join(f"client-{part}: {layout.KUBELET_IDENTITY}\n" for part in ("certificate", "key"))
        self._disk.put(CA, trust.from_kubeconfig(published, self._disk.text)[1].ca)
        self._disk.put(layout.KUBELET_IDENTITY, identity, 0o600)
        self._disk.put(layout.KUBELET_CONF, published + paths, 0o600)

    def _join_etcd(self, gateway, store):
        def ask(path, body):
            status, text = gateway.answer(f"/v3/cluster/member/{path}", body)
            if status != 200:
                raise ConnectionError(text)

        ask("add", {"peerURLs": [etcd_members.peer_url(self._ip)], "isLearner": True})
        peers = [
            f"{each.name or self._machine.name}={etcd_members.peer_url(each.ip)}" for each in store.members.values()
        ]
        self._write_etcd({"initial-cluster": ",".join(peers), "initial-cluster-state": "existing"})
        self._world.settle()
        ask("promote", {"ID": store.id_at(self._ip)})
