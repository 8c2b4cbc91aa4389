"""The doctor on blank hosts, on a healthy cluster, and on each planted fault. The tests run in order."""

import base64
import json
import re
import statistics
import tarfile

import pytest
from scenarios import charts, planted
from scenarios.harness import Lab, eventually

MASTERS = ["m1", "m2", "m3"]
HOSTS = [*MASTERS, "w1", "w2"]
PASSWORDS = {name: f"{name}-Wq7-planted" for name in ("registry", "proxy", "values", "unnamed", "flag", "variable")}


@pytest.fixture(scope="module")
def lab():
    return Lab(3, 2)


def first_finding(lab):
    report = lab.doctor(fails=True)
    print(re.search(r"(?s)The (?:doctor found|hosts hold).*?\n\n", report["output"])[0])
    return report["findings"][0]


def wait_until_healthy(lab):
    eventually(lambda: lab.doctor(fails=None)["findings"] == [], 180)


def test_blank_hosts_are_fit_unless_site_would_refuse_them(lab):
    before = [lab.disk(host) for host in HOSTS]
    report = lab.doctor()
    assert "The hosts hold no cluster, and are fit for one" in report["output"]
    assert [each["largest_host_packet"] for each in report["measurements"]] == [1500] * 5
    assert [lab.disk(host) for host in HOSTS] == before

    plant, heal = planted.DROP_LARGE_PACKETS
    lab.ssh("w2", plant)
    lab.ssh("m2", "mkdir -p /var/lib/containerd && mount -t tmpfs -o size=500m small /var/lib/containerd")
    lab.ssh("w1", "systemd-run --unit=squatter python3 -m http.server 10250")
    found = {finding["kind"]: finding for finding in lab.doctor(fails=True)["findings"]}
    assert "port 10250 is in use" in found["unfit_host"]["cause"]
    assert (found["disk"]["host"], "that a new node needs" in found["disk"]["cause"]) == ("m2", True)
    assert {found["host_mtu"]["host"], *found["host_mtu"]["other_hosts"]} == {"w1", "w2"}
    lab.ssh("w1", "systemctl stop squatter")
    refusal = lab.play(fails=True)
    assert refusal.changed == 0
    assert "over 1000 bytes are lost" in refusal.text
    assert "m2: the disk of /var/lib/containerd lacks the 2.0 GiB" in refusal.text
    lab.ssh("w2", heal)
    lab.ssh("m2", "umount /var/lib/containerd && rmdir /var/lib/containerd")


def test_a_healthy_cluster_gives_no_finding_and_is_left_as_it_was(lab, tmp_path_factory):
    chart = charts.shop(tmp_path_factory.mktemp("chart"))
    variable = {"name": "kube-scheduler", "env": [{"name": "DB_PASSWORD", "value": PASSWORDS["variable"]}]}
    values = {"migration": "true", "auth": {"password": PASSWORDS["values"]}, "motto": PASSWORDS["unnamed"]}
    lab.set(
        slipway_registries={"registry.lab.test": {"username": "puller", "password": PASSWORDS["registry"]}},
        slipway_https_proxy=f"http://someone:{PASSWORDS['proxy']}@10.77.0.1:3128",
        slipway_static_pod_patches=[{"target": "kube-scheduler", "patch": {"spec": {"containers": [variable]}}}],
        slipway_node_kubelet_config={"providerID": f"lab://user:{PASSWORDS['flag']}@host"},
        slipway_addons=[{"name": "shop", "chart": str(chart), "values": values, "wait": False}],
    )
    lab.play()
    listing = "find /etc /usr/local /opt /var/lib/slipway /root /tmp /var/tmp -not -type d; ls -A /var/lib/etcd"

    def traces():
        objects = lab.kubectl("get pods,configmaps,secrets,services -n kube-system -o name")
        return [objects, *(lab.ssh(host, listing, check=False) + lab.processes(host) for host in HOSTS)]

    before = traces()
    for _ in range(5):
        report = lab.doctor()
        assert (report["healthy"], report["findings"]) == (True, [])
        assert {warning["kind"] for warning in report["warnings"]} <= {"slow_disk"}
    print(report["output"])
    assert traces() == before


def test_its_figure_for_the_disk_agrees_with_fio(lab):
    lab.offer_packages("m2", "fio")
    lab.ssh("m2", "apt-get update -q && apt-get install -qy --no-install-recommends fio")
    fio = (
        "fio --name=wal --rw=write --ioengine=sync --fdatasync=1 --bs=2300 --size=4600k --unlink=1 --output-format=json"
    )
    of_fio = []
    of_doctor = []
    for _ in range(5):
        measured = json.loads(lab.ssh("m2", f"{fio} --directory=/var/lib/etcd"))
        percentiles = measured["jobs"][0]["sync"]["lat_ns"]["percentile"]
        of_fio.append((percentiles["50.000000"] / 1e6, percentiles["99.000000"] / 1e6))
        [own] = (each for each in lab.doctor()["measurements"] if each["host"] == "m2")
        of_doctor.append((own["disk_sync_median_ms"], own["disk_sync_p99_ms"]))
    print(f"--- median and 99th percentile in ms: fio {of_fio}, doctor {of_doctor}")
    for ours, theirs in zip(zip(*of_doctor, strict=True), zip(*of_fio, strict=True), strict=True):
        assert 0.5 <= statistics.median(ours) / statistics.median(theirs) <= 2


@pytest.mark.parametrize("name", planted.FAULTS)
def test_the_first_finding_names_the_host_and_the_cause(lab, name):
    fault = planted.FAULTS[name]
    lab.ssh(fault.on, fault.plant)
    try:
        if fault.kind == "api_server":
            eventually(lambda: lab.ssh(fault.on, "grep -rl no-such-flag /var/log/pods"))
        finding = first_finding(lab)
    finally:
        lab.ssh(fault.on, fault.heal)
        wait_until_healthy(lab)
    assert (finding["kind"], finding["host"] in (fault.hosts or {None})) == (fault.kind, True)
    assert fault.hosts <= {finding["host"], *finding["other_hosts"]}
    assert [word for word in fault.words if word not in f"{finding['cause']} {finding['evidence']}"] == []
    assert finding["fix"]


def real_secrets(lab):
    """Each key and token that the hosts and the cluster hold, in pieces that a search finds in any layout."""
    places = "/etc/kubernetes /var/lib/kubelet/pki /etc/slipway"
    found = set()
    for host in HOSTS:
        text = lab.ssh(host, f"find {places} -type f -size -100k -exec cat {{}} +")
        embedded = [base64.b64decode(data).decode() for data in re.findall(r"key-data: (\S+)", text)]
        bodies = re.findall(r"(?s)BEGIN [A-Z ]*PRIVATE KEY-----\n(.*?)-----END", "".join([text, *embedded]))
        found |= {line for body in bodies for line in body.split()[1:] if len(line) > 40}
        found |= {data[200:260] for data in re.findall(r"key-data: (\S+)", text)}
        found |= set(re.findall(r'"secret": *"([^"]+)"', text))
        tokens = lab.ssh(host, "for t in /var/lib/kubelet/pods/*/volumes/*/*/token; do cat $t; echo; done")
        found |= {token.rpartition(".")[2] for token in tokens.split()}
    return found


def test_with_the_api_down_the_support_bundle_is_made_and_holds_no_secret(lab, tmp_path):
    token = lab.ssh("m1", "kubeadm token create")
    # As a program might log them.
    leaks = f"echo {token} {' '.join(PASSWORDS.values())}; cat /etc/kubernetes/pki/ca.key /etc/kubernetes/admin.conf"
    lab.ssh(
        "m1",
        f"({leaks}; cat /etc/kubernetes/pki/encryption.json) >> $(ls /var/log/pods/*kube-proxy*/*/*.log | tail -1)",
    )
    secrets = {*real_secrets(lab), token.partition(".")[2], *PASSWORDS.values()}
    assert len(secrets) > 300

    def bundle(name, **options):
        report = lab.doctor(slipway_support_file=str(tmp_path / name), **options)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
        with tarfile.open(tmp_path / name, "r:gz") as archive:
            texts = {
                each.name.removeprefix("slipway-support/"): archive.extractfile(each).read().decode()
                for each in archive
            }
        everything = "".join([*texts.values(), json.dumps(report)])
        assert [secret for secret in secrets if secret in everything] == []
        assert texts["hosts/m1/logs/kube-proxy.log"].count("(hidden)") > len(PASSWORDS)
        assert {
            "report.json",
            "settings.json",
            "versions.json",
            *(f"hosts/{host}/logs/kubelet.service.log" for host in HOSTS),
        } <= set(texts)
        assert "DB_PASSWORD" in texts["hosts/m2/etc/kubernetes/manifests/kube-scheduler.yaml"]
        print(f"--- {name}: {len(texts)} files, {(tmp_path / name).stat().st_size} bytes")
        return report, texts

    _, texts = bundle("up.tar.gz")
    assert "NodeReady" in texts["cluster/events.txt"]
    for host in MASTERS:
        lab.ssh(host, f"mv {planted.MANIFESTS}/kube-apiserver.yaml /root")
    eventually(lambda: not any(lab.ssh(host, "pgrep kube-apiserver", check=False) for host in MASTERS))
    report, texts = bundle("down.tar.gz", fails=True)
    assert [(each["kind"], each["host"]) for each in report["findings"]] == [("api_server", host) for host in MASTERS]
    assert "kube-apiserver.yaml is missing" in texts["report.txt"]
