"""Where each file comes from, in which version, and against which checksum."""

import json
from pathlib import Path

import pytest
import yaml

from plugins.plugin_utils.artifacts import releases
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.controller import sourcing
from plugins.plugin_utils.formats import kinds
from plugins.plugin_utils.node import software
from scripts import refresh_checksums
from unit import builders
from unit.web import sha256

TABLE = json.loads(sourcing.CHECKSUMS.read_text())
CHOSEN = {"containerd": "2.3.4", "runc": "1.4.3", "cni-plugins": "1.9.1", "crictl": "1.34.0"}
# Each download, and then its published checksum.
ADDRESSES = {
    "amd64": """
        https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubeadm
        https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubeadm.sha256
        https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet
        https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet.sha256
        https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl
        https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl.sha256
        https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-static-2.3.4-linux-amd64.tar.gz
        https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-static-2.3.4-linux-amd64.tar.gz.sha256sum
        https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.amd64
        https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.sha256sum
        https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz
        https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz.sha256
        https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-amd64.tar.gz
        https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-amd64.tar.gz.sha256
        https://storage.googleapis.com/cri-o/artifacts/cri-o.amd64.v1.34.11.tar.gz
        https://storage.googleapis.com/cri-o/artifacts/cri-o.amd64.v1.34.11.tar.gz.sha256sum
    """,
    "arm64": """
        https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubeadm
        https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubeadm.sha256
        https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubelet
        https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubelet.sha256
        https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl
        https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl.sha256
        https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-static-2.3.4-linux-arm64.tar.gz
        https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-static-2.3.4-linux-arm64.tar.gz.sha256sum
        https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.arm64
        https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.sha256sum
        https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz
        https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz.sha256
        https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-arm64.tar.gz
        https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-arm64.tar.gz.sha256
        https://storage.googleapis.com/cri-o/artifacts/cri-o.arm64.v1.34.11.tar.gz
        https://storage.googleapis.com/cri-o/artifacts/cri-o.arm64.v1.34.11.tar.gz.sha256sum
    """,
}
CALICO = "https://raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/calico.yaml"
FLANNEL = "https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml"
RUNC_SUMS = "github.com/opencontainers/runc/releases/download/v1.9.0/runc.sha256sum"
A, B = "a" * 64, "b" * 64


def online(**given):
    return sourcing.from_upstream(builders.settings(**{"version": "1.34.3", "program_versions": CHOSEN} | given))[0]


@pytest.mark.parametrize("arch", ADDRESSES)
def test_the_address_of_each_program_and_of_its_checksum(arch):
    found = [url for each in online().files if each.arch == arch for url in (each.url, each.checksum_url)]
    assert found == ADDRESSES[arch].split()


@pytest.mark.parametrize(("cni", "urls"), [(None, [CALICO]), ("flannel", [FLANNEL]), ("routed", []), ("none", [])])
def test_the_address_of_each_manifest(cni, urls):
    assert [each.url for each in online(cni=cni).files if each.kind == "manifest"] == urls


def test_the_table_agrees_with_upstreams_figures(upstream):
    recorded = yaml.safe_load((upstream / "releases.yml").read_text())
    wanted = {
        "calico/3.32.1": sha256((upstream / "calico-v3.32.1.yaml").read_bytes()),
        "flannel/0.28.9": sha256((upstream / "kube-flannel-v0.28.9.yml").read_bytes()),
    }
    for name, source in (releases.SOURCES | releases.TOOLS).items():
        if name == "cri-o":  # These figures have none of it.
            continue
        entry = recorded["containerd-static" if name == "containerd" else name]
        assert source.url == entry["url"]
        for arch, sums in entry["sha256"].items():
            wanted |= {f"{name}/{version}/{arch}": digest for version, digest in sums.items()}
    assert {key: TABLE.get(key) for key in wanted} == wanted


def test_the_defaults_are_releases_without_the_known_flaws():
    files = (*online(program_versions={}).files, *releases.tools(kinds.release("1.34.3"), builders.settings(), TABLE))
    versions = {each.name: kinds.release(each.version) for each in files}
    assert versions["containerd"] >= (2, 3, 6)
    assert versions["helm"] >= (4, 0, 0)
    assert all(each.sha256 or (each.name == "containerd" and each.checksum_url) for each in files)


def test_a_newer_pin_becomes_the_default():
    files = releases.files_for(
        kinds.release("1.34.3"), "none", builders.settings(), TABLE | {"containerd/2.3.9/amd64": A}
    )
    assert {each.version for each in files if each.name == "containerd"} == {"2.3.9"}


def test_the_users_sum_wins():
    own = online(checksums={"runc/v1.4.3/amd64": f"SHA256:{A.upper()}"})
    assert [own.binary("runc", arch).sha256 for arch in ADDRESSES] == [A, TABLE["runc/1.4.3/arm64"]]


@pytest.mark.parametrize(("kubernetes", "crictl"), [("1.31.4", "1.33.0"), ("1.35.2", "1.35.1"), ("1.40.0", "1.35.1")])
def test_crictl_follows_kubernetes_and_the_others_are_the_newest(kubernetes, crictl):
    pins = "crictl/1.33.0 crictl/1.35.0 crictl/1.35.1 runc/1.9.0 runc/1.10.0 containerd/2.3.4 cni-plugins/1.9.1"
    table = {f"{pin}/amd64": A for pin in pins.split()}
    found = releases.files_for(kinds.release(kubernetes), "none", builders.settings(), table)
    versions = {each.name: each.version for each in found}
    assert (versions["crictl"], versions["runc"], versions["kubelet"]) == (crictl, "1.10.0", kubernetes)


@pytest.mark.parametrize(
    ("mirror", "wanted"),
    [
        (None, "https://dl.k8s.io/release/kubeadm"),
        ("https://files.example/k8s/", "https://files.example/k8s/dl.k8s.io/release/kubeadm"),
        ("http://me:pw@files.example:81", "http://me:pw@files.example:81/dl.k8s.io/release/kubeadm"),
        ("https://files.example/k8s/?sig=a/", "https://files.example/k8s/dl.k8s.io/release/kubeadm?sig=a/"),
    ],
)
def test_a_mirror_keeps_each_sites_name_in_the_path(mirror, wanted):
    assert releases.mirrored("https://dl.k8s.io/release/kubeadm", builders.settings(mirror=mirror).mirror) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (A, A),
        (f"{A.upper()}\r\n", A),
        (f"{A} *out/runc.arm64\n", A),
        (f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{B}  runc.amd64\n{A}  runc.arm64\n", A),
        (f"{B}  runc.arm64.asc\n", None),
        (A[:40], None),
        ("<html>Sign in</html>", None),
    ],
)
def test_checksum_files_as_the_projects_write_them(text, wanted):
    assert releases.published_checksum(text, "https://files.example/runc.arm64") == wanted


def test_a_release_newer_than_the_table_goes_through_its_published_checksum(site):
    path = "/dl.k8s.io/release/v1.99.0/bin/linux/arm64/kubelet"
    site.put(path[1:], b"new")
    site.put(f"{path[1:]}.sha256", sha256(b"new"))
    settings = site.settings(version="v1.99.0", cni="routed")
    artifacts, _ = sourcing.find(settings)
    for downloads in ([f"{path}.sha256", path], []):
        [ready], findings = sourcing.fetch([artifacts.binary("kubelet", "arm64")], artifacts, settings)
        assert (Path(ready.path).read_bytes(), ready.sha256, findings) == (b"new", sha256(b"new"), [])
        assert site.take_downloads() == downloads


def test_no_version_and_no_bundle_is_one_clear_problem():
    artifacts, findings = sourcing.find(builders.settings())
    assert artifacts is None
    assert problems.sentences(findings, fatal=True) == [
        "slipway_version is not set. Give a Kubernetes release, such as 1.36.4, or a slipway_bundle."
    ]


def test_each_host_of_a_mixed_cluster_is_sent_its_own_files(blank):
    estate = blank.but(artifacts=online(cni="routed")).having("m2", machine="aarch64").having("w1", machine="aarch64")
    for host, arch in {"m1": "amd64", "m2": "arm64", "w1": "arm64", "w2": "amd64"}.items():
        wanted = [url for url in ADDRESSES[arch].split()[::2] if host[0] == "m" or not url.endswith("kubectl")]
        assert "cri-o" in wanted.pop()
        assert [each.url for each in software.to_send(estate.context(host))] == wanted


def test_a_mixed_bundle_sends_each_host_its_own_images(blank):
    estate = blank.but(artifacts=builders.artifacts(arches=("amd64", "arm64"))).having("w1", machine="aarch64")
    sent = {host: [each.arch for each in software.to_send(estate.context(host))] for host in ("w1", "w2")}
    assert sent == {"w1": ["arm64"] * 10, "w2": ["amd64"] * 10}


def test_blank_hosts_online_pull_what_kubeadm_will_list(blank):
    estate = blank.but(artifacts=online(cni="routed", program_versions=CHOSEN | {"crictl": "none"}))
    changes = estate.plan().hosts["w1"].changes
    assert [each.subject for each in changes["programs"]] == [
        *("kubeadm 1.34.3", "kubelet 1.34.3", "containerd 2.3.4", "runc 1.4.3", "cni-plugins 1.9.1")
    ]
    assert [each.subject for each in changes["images"] if each.verb == "add image"] == [
        *("docker.io/library/haproxy:3.2.19-alpine", "each that kubeadm lists")
    ]
    assert "/etc/crictl.yaml" not in estate.written("w1")


@pytest.mark.parametrize(("held", "known"), [("1.34.3", builders.KUBEADM_IMAGES), ("1.33.4", ())])
def test_one_hosts_kubeadm_of_the_right_version_tells_the_images_of_all(blank, held, known):
    estate = blank.but(artifacts=online(cni="routed"))
    estate = estate.having("m2", binaries={"kubeadm": held}, kubeadm_images=builders.KUBEADM_IMAGES)
    assert estate.context("w1").kubeadm_images == known


@pytest.fixture
def refresh(site, tmp_path, monkeypatch):
    def run(*words):
        monkeypatch.setattr("sys.argv", ["refresh", f"--mirror={site.url}/", f"--table={run.table}", *words])
        refresh_checksums.main()
        return json.loads(run.table.read_text())

    run.table = tmp_path / "table.json"
    run.table.write_text(json.dumps({"runc/1.9.0/amd64": A}))
    monkeypatch.setenv("SSL_CERT_FILE", str(site.folder / "ca.crt"))
    return run


def test_refreshing_adds_the_published_sums(site, refresh):
    wanted = {"runc/1.9.0/amd64": A, "runc/1.9.0/arm64": B, "calico/3.32.1": sha256(b"objects")}
    for name, arch in ((name, arch) for name in ("kubeadm", "kubelet", "kubectl") for arch in ADDRESSES):
        wanted[f"{name}/1.99.0/{arch}"] = digest = sha256(f"{name} {arch}".encode())
        site.put(f"dl.k8s.io/release/v1.99.0/bin/linux/{arch}/{name}.sha256", digest)
    site.put(RUNC_SUMS, f"{A}  runc.amd64\n{B}  runc.arm64\n")
    site.put(CALICO, b"objects")
    assert refresh("kubernetes=v1.99.0", "runc=1.9.0", "calico=3.32.1") == wanted


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("runc=1.9.0", "upstream now gives other sums for runc/1.9.0/amd64"),
        ("runc=1.9.1", "the server answered 404"),
        ("runc=1.9", "is not a version"),
        ("kind=0.30.0", "kind is not a program of the table"),
    ],
)
def test_a_refresh_that_fails_leaves_the_table(site, refresh, capsys, word, reason):
    site.put(RUNC_SUMS, f"{B}  runc.amd64\n{B}  runc.arm64\n")
    site.put(CALICO, b"objects")
    with pytest.raises(SystemExit):
        refresh("calico=3.32.1", word)
    assert reason in capsys.readouterr().err
    assert json.loads(refresh.table.read_text()) == {"runc/1.9.0/amd64": A}
