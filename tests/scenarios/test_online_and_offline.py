"""An install from the upstream sites, a bundle built from them, and installs from that bundle alone. In order."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest
from scenarios.harness import BUSYBOX, Lab, eventually
from scenarios.upstream import PASSWORD, REGISTRY, serving

from plugins.plugin_utils.artifacts import catalog

VERSION = "1.33.4"
LIMITED_REGISTRY = """import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    do_GET = do_HEAD = lambda self: self.send_error(429)
http.server.HTTPServer(("127.0.0.1", 5999), Handler).serve_forever()
"""


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 1, VERSION)


@pytest.fixture(scope="module")
def upstream(lab, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("upstream"), lab.settings()["slipway_bundle"]) as servers:
        lab.set(slipway_bundle=None, **servers.settings())
        yield servers


@pytest.fixture(scope="module")
def archive(upstream):
    return upstream.folder / "out: bundle.tar"


def air_gapped(lab, archive):
    """The bundle tells the version, the network and the services' images."""
    told = ("slipway_version", "slipway_cni", "slipway_haproxy_image", "slipway_extra_images")
    lab.set(**dict.fromkeys(told), slipway_bundle=str(archive), slipway_cache_dir=str(archive.with_name("other cache")))


def test_a_cluster_from_a_version_alone_and_a_second_run_downloads_nothing(lab, upstream):
    # Nothing listens at the proxy: the pulls work only if the bypass list is right.
    proxy = {"slipway_https_proxy": "http://someone:hunter2@10.77.0.1:9"}
    own_proxy = {"https_proxy": "http://127.0.0.1:9", "no_proxy": "10.77.0.1"}
    run = lab.play("-vvv", "--diff", env=own_proxy, **proxy)
    assert "hunter2" not in run.output
    assert PASSWORD[-6:] not in run.output
    lab.verify()
    images = {each["image"] for pod in lab.get("pods -n kube-system")["items"] for each in pod["spec"]["containers"]}
    assert {image.split("/mirror/")[0] for image in images} == {REGISTRY}
    environment = lab.ssh("m1", "tr '\\0' '\\n' < /proc/$(pidof -s containerd)/environ")
    assert (
        "NO_PROXY=localhost,127.0.0.1,::1,m1,10.77.0.0/24,10.244.0.0/16,10.96.0.0/12,.svc,.cluster.local" in environment
    )
    assert "PROXY" not in lab.ssh("m1", "cat /etc/kubernetes/manifests/*; cat /proc/$(pidof kubelet)/environ")

    before = upstream.requests()
    assert lab.play(env=own_proxy, **proxy).changed == 0
    assert upstream.requests() == before


@pytest.mark.parametrize(
    ("plugin", "file"), [("calico", "calico-v3.32.1.yaml"), ("flannel", "kube-flannel-v0.28.9.yml")]
)
def test_the_api_server_accepts_the_edited_upstream_manifests(lab, tmp_path, plugin, file):
    if "SLIPWAY_UPSTREAM_DIR" not in os.environ:
        pytest.skip("SLIPWAY_UPSTREAM_DIR does not name a folder with the upstream manifests")
    options = {
        "cni": plugin,
        "cni_source": f"{os.environ['SLIPWAY_UPSTREAM_DIR']}/{file}",
        "cni_mtu": 1400,
        "dest": "/root/cni.yaml",
    }
    play = {"hosts": "m1", "gather_facts": False, "tasks": [{"slipway.kubernetes.cni_manifest": options}]}
    (tmp_path / "cni.yml").write_text(json.dumps([play]))
    lab.play(playbook=tmp_path / "cni.yml")
    lab.kubectl("create namespace kube-flannel", check=False)
    applied = lab.ssh("m1", "kubectl apply --server-side --dry-run=server --validate=strict --filename=/root/cni.yaml")
    assert "daemonset.apps/" in applied


def test_docker_hub_is_asked_for_an_image_once_however_many_hosts_need_it(lab, upstream):
    [entry] = [each for each in upstream.files if each["name"] == "haproxy"]
    upstream.push(entry | {"reference": catalog.HAPROXY_IMAGE})
    for host in ("w2", "w3"):
        lab.do("add", host)
    registries = lab.settings()["slipway_registries"]
    options = {"slipway_haproxy_image": catalog.HAPROXY_IMAGE}
    options["slipway_registries"] = registries | {"docker.io": registries["lab.test"]}
    before = len(upstream.requests())
    run = lab.predicted(**options)
    assert all(f"add image {catalog.HAPROXY_IMAGE}" in run.of(host) for host in ("m1", "w1", "w2", "w3"))
    asking = {line.split()[0] for line in upstream.requests()[before:] if re.match(r"10\.77.*/library/haproxy/", line)}
    assert len(asking) == 1
    assert lab.play(**options).changed == 0
    lab.assert_one_cluster(["m1"], ["w1", "w2", "w3"])


def test_a_registry_s_limit_is_named(lab, upstream):
    lab.put("w1", "/root/limited.py", LIMITED_REGISTRY)
    lab.ssh("w1", "systemd-run python3 /root/limited.py")
    options = {"slipway_extra_images": [BUSYBOX, "127.0.0.1:5999/shop:1"]}
    options["slipway_registries"] = lab.settings()["slipway_registries"] | {"127.0.0.1:5999": {"plain_http": True}}
    run = lab.play("--limit", "w1", fails=True, **options)
    assert "cannot pull 127.0.0.1:5999/shop:1. Its registry limits the pulls from this address" in run.text


def test_a_bundle_build_resumes_and_is_verified_against_the_inventory(lab, upstream, archive):
    options = {"playbook": "playbooks/bundle.yml", "slipway_bundle": str(archive), "slipway_embedded_registry": True}
    key = archive.with_name("key")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    options["slipway_bundle_signing_key"] = str(key)
    lab.play(kill_when=lambda output: "TASK [Fetch registry.k8s.io/kube-scheduler" in output, **options)
    assert not archive.exists()
    run = lab.play(**options)
    assert re.search(rf"Fetch registry.k8s.io/kube-apiserver:v{VERSION} amd64\] \*+\s+TASK", run.output)
    assert "is built, signed and verified" in run.text
    assert (f"- kubeadm {VERSION}" in run.text, f"- {BUSYBOX}" in run.text) == (True, True)
    with tarfile.open(archive) as built:
        built.extract("sbom.spdx.json", archive.parent, filter="data")
    subprocess.run(["pyspdxtools", "-i", archive.with_name("sbom.spdx.json")], check=True)

    upstream.stop()
    assert "is intact, and fits the settings" in lab.play(**options).text
    run = lab.play(fails=True, slipway_extra_images="nginx", slipway_bundle_architectures="amd64,arm64", **options)
    assert "lacks docker.io/library/nginx:latest for amd64" in run.text
    assert "is for amd64, not for arm64" in run.text


def test_a_bad_archive_is_refused_before_any_host_changes(upstream, archive):
    lab = Lab(1, 1, VERSION)
    air_gapped(lab, archive)
    before = [lab.disk(host) for host in ("m1", "w1")]
    bad = archive.with_name("bad.tar")

    def refusal(**variables):
        return lab.play(fails=True, **{"slipway_bundle": str(bad), **variables}).text

    shutil.copy(archive, bad)
    with bad.open("r+b") as content:
        content.seek(20_000_000)
        byte = content.read(1)[0]
        content.seek(-1, io.SEEK_CUR)
        content.write(bytes([byte ^ 1]))
    assert f"has a damaged kubeadm {VERSION}: its SHA-256 is wrong" in refusal()
    with bad.open("r+b") as content:
        content.truncate(30_000_000)
    assert "is truncated or damaged" in refusal()
    with tarfile.open(bad, "w") as escaping:
        escaping.addfile(tarfile.TarInfo("../escaped"))
    assert "holds ../escaped, which is a link or lies outside it" in refusal()
    whole = {"slipway_bundle": str(archive)}
    assert f"holds {VERSION}, but slipway_version is 1.34.3" in refusal(slipway_version="v1.34.3", **whole)
    assert "m1, w1: slipway_bundle lacks lab.test/absent:1 for amd64" in refusal(
        slipway_extra_images=["lab.test/absent:1"], **whole
    )

    other = archive.with_name("arm64")
    other.mkdir()
    with tarfile.open(archive) as good:
        (other / "manifest.json").write_bytes(good.extractfile("manifest.json").read().replace(b'"amd64"', b'"arm64"'))
    assert "m1, w1: it is amd64, and slipway_bundle is for arm64" in refusal(slipway_bundle=str(other))
    (other / "manifest.json.sig").write_bytes(subprocess.check_output(["tar", "-xOf", archive, "manifest.json.sig"]))
    signers = archive.with_name("key.pub").read_text()
    assert "has no valid signature" in refusal(slipway_bundle=str(other), slipway_bundle_signers=signers)
    assert [lab.disk(host) for host in ("m1", "w1")] == before


def test_the_archive_alone_builds_a_cluster_whose_images_survive_garbage_collection(upstream, archive):
    lab = Lab(1, 1, VERSION)
    air_gapped(lab, archive)
    lab.set(slipway_bundle_signers=[archive.with_name("key.pub").read_text()])
    lab.play()
    lab.verify()

    def images():
        return {name for name in lab.ssh("w1", "ctr -n k8s.io images list -q").split() if "sha256:" not in name}

    ours = images()
    with tarfile.open(archive) as source:
        unwanted = next(member for member in source if "/registry-" in member.name)
        lab.ssh("w1", "ctr -n k8s.io images import -", stdin=source.extractfile(unwanted).read())
    assert images() > ours
    # The disk counts as full, so the kubelet evicts what it can and deletes every image that it may.
    lab.ssh(
        "w1",
        "sed -i 's/imagefs.available: 0%/imagefs.available: 99.9%/' /var/lib/kubelet/config.yaml; systemctl restart"
        " kubelet",
    )
    eventually(lambda: not images() - ours, 240)
    assert images() == ours
    assert "restart kubelet" in lab.play().of("w1")
    lab.do("stop", "w1")
    lab.do("start", "w1")
    eventually(lambda: lab.ssh("w1", "pidof kube-proxy haproxy"))


def test_with_the_embedded_registry_a_worker_pulls_while_a_master_is_off(upstream, archive):
    lab = Lab(3, 1, VERSION)
    air_gapped(lab, archive)
    lab.set(slipway_embedded_registry=True)
    check = lab.play("--check")
    run = lab.play("-vvv", "--diff")
    assert run.actions == check.actions
    assert lab.ssh("m1", "cat /etc/slipway/registry/password") not in run.output
    assert "Authorization" not in run.output
    assert lab.play().changed == 0
    anonymous = (
        "import urllib.request as u, ssl; u.urlopen('https://127.0.0.1:7444/v2/',"
        " context=ssl._create_unverified_context())"
    )
    assert "401" in lab.ssh("w1", f'python3 -c "{anonymous}" 2>&1', check=False)

    assert BUSYBOX not in lab.ssh("w1", "ctr -n k8s.io images list -q")
    lab.do("stop", "m1")
    lab.start_pod("pulled", "w1", on="m2")
    assert BUSYBOX in lab.ssh("w1", "ctr -n k8s.io images list -q")

    # With two of three masters off there is no cluster, and the registry still starts.
    for verb, host in (("stop", "m2"), ("stop", "m3"), ("start", "m3")):
        lab.do(verb, host)
    eventually(
        lambda: lab.ssh(
            "w1",
            "ctr -n k8s.io images pull --local --hosts-dir /etc/containerd/certs.d"
            f" registry.k8s.io/kube-scheduler:v{VERSION}",
        ),
        60,
    )
