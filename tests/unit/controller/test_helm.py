"""Our call of the real helm, on a chart of the tests' own."""

import io
import json
import os
import platform
import shlex
import tarfile
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import yaml

from plugins.module_utils.shared import state
from plugins.plugin_utils.artifacts import bundle, releases
from plugins.plugin_utils.controller import bundle_builder, sourcing
from unit import builders, networks
from unit.programs import ansible
from unit.web import sha256

TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-config, namespace: {{ .Release.Namespace }}}
data:
  ipam: {{ .Values.ipam.mode }}
  routing-mode: {{ .Values.routingMode }}
  kube-proxy-replacement: {{ .Values.kubeProxyReplacement | quote }}
  enable-ipv4: {{ .Values.ipv4.enabled | quote }}
  cluster-pool-ipv4-cidr: {{ first .Values.ipam.operator.clusterPoolIPv4PodCIDRList }}
  api: "{{ .Values.k8sServiceHost }} {{ .Values.k8sServicePort }}"
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  note: {{ .Values.note | default "" | quote }}
{{- if .Values.tls }}
  key: {{ genPrivateKey "ecdsa" | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cilium}
spec: {template: {spec: {hostNetwork: true, containers: [{name: cilium-agent, image: "quay.io/cilium/cilium:v1"}]}}}
"""


@pytest.fixture
def chart(tmp_path, monkeypatch):
    networks.put_helm_on_path(monkeypatch)
    folder = tmp_path / "my chart"
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: cilium, version: 0.1.0}")
    (folder / "templates/all.yaml").write_text(TEMPLATE)
    return folder


@pytest.fixture
def attempt(chart, tmp_path):
    usual = {"cni_source": str(chart), "cache_dir": str(tmp_path / "cache")}
    return lambda **given: networks.attempt("cilium", **usual | given)


@pytest.fixture
def published_helm(site):
    """The settings for a mirror with archives that start the real helm."""
    script, sums = f'#!/bin/sh\nexec {shlex.quote(str(networks.helm()))} "$@"\n'.encode(), {}
    for arch in releases.ARCHITECTURES:
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
            entry = tarfile.TarInfo(f"linux-{arch}/helm")
            entry.size = len(script)
            tar.addfile(entry, io.BytesIO(script))
        site.put(f"get.helm.sh/helm-v4.3.2-linux-{arch}.tar.gz", packed.getvalue())
        sums[f"helm/4.3.2/{arch}"] = sha256(packed.getvalue())
    return {"version": "1.34.3", "cni": "cilium", "checksums": sums}


@pytest.mark.parametrize("note", ["{{ fail 1 }}", "a,b=c", "no", "010", "$(HOME) \N{ROCKET} 'x'\n\"y\""])
def test_helm_gets_the_version_the_namespace_and_the_users_text_as_it_is(attempt, monkeypatch, note):
    monkeypatch.setenv("HELM_NAMESPACE", "other")
    artifacts, refusals = attempt(cilium_values={"note": note})
    assert (refusals, artifacts.network[0]["metadata"]["namespace"]) == ([], "kube-system")
    assert [networks.config(artifacts)[key] for key in ("note", "kubernetes", "api")] == [
        note,
        "v1.34.3",
        "127.0.0.1 7443",
    ]


@pytest.mark.parametrize("version", networks.HELMS)
def test_every_helm_keeps_the_charts_nulls_and_deletes_at_the_users(attempt, chart, monkeypatch, version):
    monkeypatch.setenv("PATH", str(networks.helm(version).parent))
    (chart / "values.yaml").write_text("note: {unset: ~, gone: 1, unset_and_gone: ~, size: 1e3, time: 22:30}")
    (chart / "templates/all.yaml").write_text(TEMPLATE.replace('default ""', "toJson"))
    artifacts, _ = attempt(cilium_values={"note": {"gone": None, "unset_and_gone": None, "new": None}})
    assert json.loads(networks.config(artifacts)["note"]) == {"unset": None, "size": 1000, "time": "22:30", "new": None}


def test_helm_is_needed_again_only_when_the_chart_or_the_values_change(attempt, chart, monkeypatch):
    first = attempt()
    monkeypatch.setenv("PATH", "")
    os.utime(chart / "Chart.yaml", (0, 0))
    assert attempt() == first
    assert attempt(cni_mtu=1400)[1][0].startswith("needs helm, which is not on the controller's PATH")
    (chart / "values.yaml").write_text("note: new")
    assert attempt()[1][0].startswith("needs helm")


def test_text_that_would_turn_a_switch_on_is_refused(attempt, chart):
    (chart / "values.yaml").write_text("tls: false")
    [refusal] = attempt(cilium_values={"tls": "false"})[1]
    assert refusal.startswith("has text for the switch tls in slipway_cilium_values, and any text turns that on.")
    assert attempt(cilium_values={"tls": False, "kubeProxyReplacement": "false"})[1] == []


def test_a_key_is_refused_and_is_neither_printed_nor_kept(attempt, tmp_path):
    [refusal] = attempt(cilium_values={"tls": True})[1]
    assert refusal.startswith("renders keys with these slipway_cilium_values, in ConfigMap cilium-config.")
    assert "PRIVATE" not in refusal
    assert list(tmp_path.glob("cache/renderings/*.json")) == []


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        ("name: cilium-agent", "name: agent", "has 0 of the container cilium-agent"),
        ("first .Values.ipam.operator.clusterPoolIPv4PodCIDRList", '"10.0.0.0/8"', "renders cluster-pool-ipv4-cidr as"),
        (".Values.routingMode", 'fail "no such mode"', "cannot be rendered. Check it, and its values. helm said:"),
    ],
)
def test_a_chart_of_another_shape_is_refused(attempt, chart, old, new, start):
    (chart / "templates/all.yaml").write_text(TEMPLATE.replace(old, new))
    [refusal] = attempt()[1]
    assert refusal.startswith(start)


def test_what_is_no_chart_is_refused(attempt, chart):
    assert attempt(cni_source=str(chart / "templates"))[1][0].startswith("is a directory with no Chart.yaml")
    assert attempt(cni_source=str(chart / "Chart.yaml"))[1][0].startswith("cannot be rendered")


def test_a_cache_that_cannot_be_written_is_named(attempt, chart):
    [refusal] = attempt(cache_dir=str(chart / "Chart.yaml"))[1]
    assert refusal.startswith(f"slipway_cache_dir {chart}/Chart.yaml cannot be written")


def test_a_controller_without_helm_downloads_it_by_checksum(site, chart, published_helm, monkeypatch):
    monkeypatch.setenv("PATH", "")
    settings = site.settings(cni_source=str(chart), **published_helm)
    [finding] = sourcing.find(replace(settings, checksums={}))[1]
    assert "does not have the SHA-256" in finding.text
    site.take_log()
    artifacts, findings = sourcing.find(settings)
    assert (findings, artifacts.network_images) == ([], ("quay.io/cilium/cilium:v1",))
    assert site.take_downloads() == [f"/get.helm.sh/helm-v4.3.2-linux-{state.ARCHITECTURES[platform.machine()]}.tar.gz"]


def test_a_bundle_brings_the_chart_and_helm_to_a_bare_controller(site, chart, published_helm, tmp_path, monkeypatch):
    monkeypatch.setattr(bundle_builder, "_kubeadm_images", lambda *_: builders.KUBEADM_IMAGES)
    (chart.parent / "skopeo").touch(0o755)
    monkeypatch.setenv("PATH", str(chart.parent))
    settings = site.settings(cni_source=str(chart), bundle=str(tmp_path / "k8s.tar"), **published_helm)
    source = bundle_builder.contents(builders.alone(settings))
    assert source.references("network") == ["quay.io/cilium/cilium:v1"]
    source = replace(source, files=tuple(each for each in source.files if each.name in ("helm", "cilium")))
    assert list(map(bundle.path_of, source.files)) == [
        *("programs/amd64/helm-4.3.2.tar.gz", "programs/arm64/helm-4.3.2.tar.gz", "manifests/cilium-local.tgz")
    ]
    assert all(bundle_builder.add(each, source, settings) for each in source.files)
    bundle_builder.finish(source, settings, datetime.now(UTC))
    artifacts, findings = sourcing.find(builders.settings(bundle=settings.bundle, cache_dir=str(tmp_path / "other")))
    assert (findings, artifacts.network) == ([], source.network)


def test_the_public_modules_endpoint_takes_effect(chart, tmp_path):
    usual = {"cni": "cilium", "cni_source": str(chart), "cache_dir": str(tmp_path / "cache")}
    cases = {"api.example 6443": {"endpoint": "api.example"}, " ": {}, "127.0.0.1 7443": {"kube_proxy_mode": "none"}}
    tasks = [
        task
        for wanted, given in cases.items()
        for task in (
            {"slipway.kubernetes.cni_manifest": usual | given, "register": "made"},
            {"assert": {"that": f"made.objects[0].data.api == {json.dumps(wanted)}"}},
        )
    ]
    play = {"hosts": "localhost", "connection": "local", "gather_facts": False, "tasks": tasks}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    done = ansible("ansible-playbook", "-i", "localhost,", "play.yml", folder=tmp_path)
    assert (done.returncode, "ok=6" in done.stdout) == (0, True), done.stdout + done.stderr
