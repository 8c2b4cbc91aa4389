"""Reserved resources, other disks, containerd's configuration and the kubelets' requests."""

import tomllib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from plugins.module_utils.shared import layout
from plugins.module_utils.shared.version import Version
from plugins.plugin_utils.kubeadm import reservation
from plugins.plugin_utils.node.runtimes import containerd
from plugins.plugin_utils.planning import kubelet_requests
from plugins.plugin_utils.settings.containerd_kinds import IMAGES_PLUGIN, RUNTIME_PLUGIN
from unit import builders


@pytest.mark.parametrize(
    ("cpus", "memory_mb", "wanted"),
    [(2, 3900, ("70m", "1024Mi")), (8, 32000, ("90m", "3645Mi")), (8, 31990, ("90m", "3645Mi"))],
)
def test_auto_follows_the_size(cpus, memory_mb, wanted):
    state = builders.host("192.0.2.11", cpus=cpus, memory_mb=memory_mb)
    assert tuple(reservation.amounts(builders.settings(reserved=" Auto"), state).values()) == wanted


def test_one_nodes_settings_restart_only_its_kubelet(built):
    estate = built.setting("w1", reserved={"cpu": 0.5, "memory": "1Gi"}, node_kubelet_config="maxPods: '50'")
    assert (estate.restarts(), estate.plan().cluster_changes["stored"]) == ({"w1": ["kubelet"]}, [])
    kubelet = estate.context("w1").documents.kubelet
    assert (kubelet["systemReserved"], kubelet["maxPods"]) == ({"cpu": "0.5", "memory": "1Gi"}, 50)
    assert "Leave some for pods" in built.setting("w1", reserved="cpu=500").problem()
    assert "goes in slipway_node_kubelet_config" in built.setting("w1", kubelet_config={"maxPods": 9}).problem()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"reserved": {"memory": "1GB"}}, "Write an amount such as 1Gi"),
        ({"reserved": {"memory": 1024}}, "Write an amount such as 1Gi"),
        ({"reserved": True}, "must be auto, or amounts"),
        ({"etcd_dir": "/var"}, "a directory of the system or the node"),
        ({"etcd_dir": "/var/lib/kubelet/etcd"}, "a directory of the system or the node"),
        ({"kubelet_dir": "/mnt/my disk"}, "is not a whole path"),
        ({"containerd_config": "[debug]\nlevel = warn"}, "is not valid TOML"),
        ({"containerd_config": {"root": "/data"}}, "comes from slipway_containerd_dir"),
        ({"containerd_config": {"plugins": None}}, "changes plugins"),
        ({"containerd_config": {"debgu": {"level": "warn"}}}, "Did you mean debug?"),
        ({"containerd_config": {"plugins": {"io.containerd.grpc.v1.cri": {"enable_cdi": True}}}}, "2 would ignore"),
        ({"runtime_classes": [{"name": "kata", "type": "x"}]}, "has an entry with the key type"),
        ({"runtime_classes": [{"name": "runc"}]}, "which is taken"),
    ],
)
def test_a_wrong_value_is_named(given, words):
    assert words in builders.complaint(**given)


def test_containerd_gets_the_users_configuration_and_handlers(built):
    odd = {"text": 'a "b" \\ ä', "list": [{"path": "/a", "n": 1}]}
    config = {"plugins": {IMAGES_PLUGIN: {"max_concurrent_downloads": 9}, "io.containerd.own": odd}}
    classes = {"gvisor": {"runtime_type": "io.containerd.runsc.v1"}, "crun": {"options": {"BinaryName": "/bin/crun"}}}
    estate = built.setting("w1", containerd_config=config, runtime_classes=classes)
    plugins = tomllib.loads(estate.files("w1")[layout.CONTAINERD_CONFIG].content)["plugins"]
    assert (plugins["io.containerd.own"], plugins[IMAGES_PLUGIN]["max_concurrent_downloads"]) == (odd, 9)
    handlers = plugins[RUNTIME_PLUGIN]["containerd"]["runtimes"]
    assert (handlers["gvisor"], handlers["crun"]["options"]) == (
        classes["gvisor"],
        {"BinaryName": "/bin/crun", "SystemdCgroup": True},
    )
    assert estate.restarts() == {"w1": ["containerd.service"]}
    assert "runtime.slipway.kubernetes/gvisor" in estate.plan().marks["w1"]["labels"]


@pytest.mark.parametrize(
    ("config", "version"), [({"metrics": {"address": ":1338"}}, 3), ({"debug": {"level": "warn"}}, 4)]
)
def test_a_section_that_format_4_ignores_keeps_format_3(built, config, version):
    files = containerd.files(built.setting(containerd_config=config).context("w1"), Version(2, 3, 4))
    assert tomllib.loads(files[1].content)["version"] == version


def test_a_folder_is_mounted_only_where_it_is_used_and_never_moves(blank, built):
    estate = blank.setting(etcd_dir="/data/etcd")
    mounts = {host: [str(each) for each in estate.changes(host) if each.verb == "mount"] for host in ("m1", "w1")}
    assert mounts == {"m1": ["mount /data/etcd on /var/lib/etcd"], "w1": []}
    assert "RequiresMountsFor=/var/lib/etcd\n" in estate.files("m1")[f"{layout.UNIT_DIR}/kubelet.service"].content
    assert "overlap" in estate.setting(kubelet_dir="/data").problem()
    assert "cannot move on a live host" in built.setting(kubelet_dir="/data").problem()
    assert "its data is in /data" in built.having("w1", data_dirs={layout.KUBELET_DIR: "/data"}).problem()
    assert built.setting("w1", kubelet_dir=layout.KUBELET_DIR).restarts() == {"w1": ["kubelet.service"]}


def request(common_name, *names, user="system:node:w1"):
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject)
    builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
    signed = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return {"name": "csr", "user": user, "pem": signed.public_bytes(serialization.Encoding.PEM).decode()}


@pytest.mark.parametrize(
    ("asked", "approved"),
    [
        (request("system:node:w1", "w1"), ["csr"]),
        (request("system:node:w1", "w1", "kubernetes.default"), []),
        (request("system:node:w2", "w1"), []),
        (request("system:node:w1", "w1", user="system:node:w2"), []),
        (request("system:node:w1", "w1") | {"pem": "cut off"}, []),
    ],
    ids=["its own", "the API's name", "another node", "from another node", "damaged"],
)
def test_a_kubelet_gets_a_certificate_only_for_its_own_names(asked, approved):
    assert kubelet_requests.genuine("w1", builders.host("192.0.2.21"), [asked]) == approved
