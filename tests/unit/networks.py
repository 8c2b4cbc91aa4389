"""What the tests of pod networks share."""

import os
from pathlib import Path

import pytest
from slipway_lab import conda

from plugins.plugin_utils.base import problems
from plugins.plugin_utils.controller import sourcing
from plugins.plugin_utils.formats import manifest

from . import builders

MANIFESTS = {"calico": "calico-v3.32.1.yaml", "flannel": "kube-flannel-v0.28.9.yml"}
CHART = "cilium-1.20.0.tgz"
# Each treats nulls in its own way.
HELMS = ("3.18", "4.0", "4.2")
RANGES = ("10.77.0.0/16", "fd00:77::/56", "10.77.0.0/16,fd00:77::/56", "fd00:77::/56,10.77.0.0/16")
HUBBLE = {"hubble": {"enabled": True, "tls": {"auto": {"method": "cronJob"}}, "relay": {"enabled": True}}}
# Between them, every option of every plugin.
OPTIONS = (
    {},
    {"cni_encapsulation": "vxlan", "cni_mtu": 1400, "cni_interface": "eth.*|en.*", "image_repository": "r.example/k8s"},
    {"cni_encapsulation": "none", "cni_mtu": 9000, "api_balancer": "external", "api_endpoint": "[2001:db8::9]:8443"},
)


def helm(version=None):
    if version:
        return conda.programs(f"helm-{version}", [f"kubernetes-helm={version}"]) / "helm"
    return conda.programs("helm", ["kubernetes-helm>=3.18,<4"]) / "helm"


def put_helm_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(helm().parent), prepend=os.pathsep)


def cilium_chart():
    path = Path(os.environ.get("SLIPWAY_CILIUM_CHART") or Path(os.environ.get("SLIPWAY_UPSTREAM_DIR", ""), CHART))
    if not path.exists():
        pytest.skip(f"{CHART} is not in SLIPWAY_UPSTREAM_DIR, and SLIPWAY_CILIUM_CHART does not name it")
    return path


def attempt(cni, **given):
    """The supply, and the refusals without the name of the source."""
    settings = builders.settings(**given)
    artifacts, findings = sourcing.with_network(builders.artifacts(cni=cni), settings)
    label = f"slipway_cni_source {settings.cni_source} "
    return artifacts, [each.removeprefix(label) for each in problems.sentences(findings, fatal=True)]


def containers(artifacts):
    return {each["name"]: each for each in manifest.containers(artifacts.network)}


def env(artifacts, container):
    entries = containers(artifacts)[container]["env"]
    found = {each["name"]: each.get("value") for each in entries}
    assert len(found) == len(entries)
    return found


def config(artifacts):
    return {
        key: text for each in artifacts.network if each["kind"] == "ConfigMap" for key, text in each["data"].items()
    }
