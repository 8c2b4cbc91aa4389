"""Each supported kubeadm judges our documents."""

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.artifacts import catalog
from plugins.plugin_utils.base.yaml_text import to_yaml
from plugins.plugin_utils.model import cidrs
from plugins.plugin_utils.node import node_config
from unit import builders

PATCHES = [
    {"kind": "ClusterConfiguration", "scheduler": {"extraArgs": {"v": 2}}, "apiServer": {"certSANs": ["a.example"]}},
    "kind: KubeletConfiguration\nmaxPods: 60\n---\nkind: KubeProxyConfiguration\nmode: nftables\n",
    {"kind": "JoinConfiguration", "nodeRegistration": {"kubeletExtraArgs": {"v": 3}}},
]
CENTURY = {"ca_lifetime": "100y", "cert_lifetime": "100y"}
CASES = {
    "defaults": {},
    "other ranges and domain": {
        "pod_cidr": "10.77.0.0/17",
        "service_cidr": "172.30.0.0/24",
        "node_prefix": 26,
        "dns_domain": "k8s.example",
        "cluster_name": "Prod_1",
        "cert_sans": ["", "*.api.example", "192.0.2.9"],
    },
    "dual stack": builders.DUAL_STACK,
    "dual stack with IPv6 first": builders.DUAL_STACK_IPV6_FIRST,
    "IPv6 only": builders.IPV6_ONLY,
    "patches, taints, a registry and ECDSA": {
        "kubeadm_patches": PATCHES,
        "node_taints": ["tier=db:NoSchedule", "spot:PreferNoSchedule"],
        "api_server_args": {"event-ttl": "2h", "profiling": False},
        "ignore_preflight_errors": "NumCPU,Mem",
        "image_repository": "registry.example:5000/mirror",
        "etcd_version": "3.5.24",
        "audit_policy": False,
        "key_algorithm": "ECDSA-P256",
        "cert_lifetime": "90d",
    },
    "JSON patches, a node's patches, and a base file": {
        "kubeadm_file": (
            "kind: ClusterConfiguration\nkubernetesVersion: {{ version }}\napiServer: {certSANs: [b.test]}\n"
        ),
        "kubeadm_patches_json6902": [
            {
                "kind": "ClusterConfiguration",
                "patch": [{"op": "add", "path": "/scheduler/extraArgs", "value": {"v": 2}}],
            }
        ],
        "node_kubeadm_patches": "{kind: KubeletConfiguration, maxPods: '77'}",
    },
    "OIDC, Pod Security and IPVS": {
        "oidc_issuer_url": "https://login.example/",
        "oidc_client_id": "kubectl",
        "pod_security": "restricted",
        "api_balancer": "ipvs",
        "ipvs_name": "apiserver.cluster.local",
        "kube_proxy_mode": "ipvs",
    },
    "an external balancer and no kube-proxy": {
        **builders.IPV6_ONLY,
        "api_balancer": "external",
        "api_endpoint": "2001:db8::99",
        "kube_proxy_mode": "none",
    },
    **{name: {"cloud_provider": name} for name in ("aws", "azure", "openstack", "vsphere", "external")},
}


def context(kubeadm, given, *, master):
    settings = builders.settings(**given)
    node = builders.node(name="n1", ips=builders.ips_for(settings), master=master)
    return builders.context(settings=settings, node=node, cluster=builders.cluster(version=kubeadm.version))


def config_on(host):
    return next(file.content for file in node_config.files(host) if file.path == layout.KUBEADM_CONFIG)


def listed(kubeadm, config):
    return kubeadm.run("config", "images", "list", config=config).split()


def assert_valid(kubeadm, given, allowed=()):
    master, worker = context(kubeadm, given, master=True), context(kubeadm, given, master=False)
    for config in (
        config_on(master),
        config_on(worker),
        to_yaml(master.documents.join),
        to_yaml(worker.documents.join),
    ):
        assert kubeadm.run("config", "validate", config=config, allowed=allowed) == "ok\n"
    assert f"/kube-scheduler:v{kubeadm.version}\n" in kubeadm.run(
        "config", "images", "list", config=config_on(master), allowed=allowed
    )


@pytest.mark.parametrize("case", CASES)
def test_masters_and_workers_documents_are_valid_with_no_warning(kubeadm, case):
    assert_valid(kubeadm, CASES[case])


def test_a_hundred_years_are_valid_with_no_warning(kubeadm):
    assert_valid(kubeadm, CENTURY)


def test_a_workers_trimmed_file_names_the_same_images_for_it(kubeadm):
    given = {"image_repository": "registry.example/mirror"}
    master, worker = (
        [
            each
            for each in listed(kubeadm, config_on(context(kubeadm, given, master=part)))
            if "/pause:" in each or "/kube-proxy:" in each
        ]
        for part in (True, False)
    )
    assert (worker, len(worker)) == (master, 2)


@pytest.fixture(scope="session")
def default_images(kubeadm):
    return listed(kubeadm, config_on(context(kubeadm, {}, master=True)))


@pytest.mark.parametrize("etcd_version", [None, "3.5.24"])
@pytest.mark.parametrize("repository", [None, "registry.example:5000/mirror"])
def test_hosts_get_exactly_the_images_that_kubeadm_asks_for(kubeadm, default_images, repository, etcd_version):
    host = context(kubeadm, {"image_repository": repository, "etcd_version": etcd_version}, master=True)
    source = builders.artifacts(version=kubeadm.version, kubeadm_images=default_images)
    ours = [image.reference for image in catalog.images(host.settings, source, default_images, True)]
    balancer = catalog.HAPROXY_IMAGE.replace("docker.io", repository or "docker.io")
    assert sorted(ours) == sorted([*listed(kubeadm, config_on(host)), balancer])


def test_a_misspelt_field_would_be_noticed(kubeadm):
    host = context(kubeadm, {"kubeadm_patches": [{"kind": "ClusterConfiguration", "serverOptions": {}}]}, master=True)
    assert "serverOptions" in kubeadm.attempt("config", "validate", config=config_on(host)).stderr


@pytest.mark.parametrize(
    ("given", "fits"),
    [
        ({"service_cidr": "10.96.0.0/28"}, True),
        ({"service_cidr": "10.96.0.0/29"}, False),
        ({"service_cidr": "10.96.0.0/11"}, False),
        ({"pod_cidr": "10.244.0.0/24"}, True),
        ({"pod_cidr": "10.244.0.0/25"}, False),
        ({"pod_cidr": "10.244.0.0/28", "node_prefix": 30}, True),
        ({**builders.IPV6_ONLY, "pod_cidr": "fd00:10::/112", "node_prefix_ipv6": 120}, True),
        ({"pod_cidr": "10.244.0.0/29", "node_prefix": 30}, False),
        ({**builders.IPV6_ONLY, "pod_cidr": "fd00:10::/48"}, True),
        ({**builders.IPV6_ONLY, "pod_cidr": "fd00:10::/47"}, False),
    ],
)
def test_our_limits_on_ranges_are_kubeadms(newest_kubeadm, given, fits):
    host = context(newest_kubeadm, given, master=True)
    theirs = newest_kubeadm.attempt("config", "validate", config=config_on(host)).returncode == 0
    assert (theirs, not list(cidrs.complaints(host.settings, 1))) == (fits, fits)
