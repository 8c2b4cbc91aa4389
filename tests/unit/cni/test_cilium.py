"""Cilium's values against its chart's schema, and what the real chart makes of them."""

import json

import jsonschema
import pytest

from plugins.module_utils.host import process
from plugins.plugin_utils.artifacts import releases
from plugins.plugin_utils.artifacts.catalog import Artifact
from plugins.plugin_utils.cni import cilium
from plugins.plugin_utils.controller import helm, sourcing
from plugins.plugin_utils.formats import kinds, manifest
from plugins.plugin_utils.settings import endpoint
from unit import builders, networks
from unit.networks import config, containers, env

VERSION = kinds.release("1.34.3")
NULLS = {"debug": {"verbose": None}, "nodeSelector": {"kubernetes.io/os": None}, "resources": {"limits": None}}


def values(**given):
    settings = builders.settings(**given)
    return cilium.values(settings, endpoint.of(settings))


def undeclared(tree, schema, path=""):
    for key, value in tree.items():
        if key not in schema["properties"]:
            yield path + key
        elif isinstance(value, dict):
            yield from undeclared(value, schema["properties"][key], f"{path}{key}.")


@pytest.mark.parametrize("pods", networks.RANGES)
@pytest.mark.parametrize("options", [*networks.OPTIONS, {"kube_proxy_mode": "none", "cilium_values": networks.HUBBLE}])
def test_the_values_pass_the_charts_schema_which_knows_each_of_them(upstream, pods, options):
    schema, made = (
        json.loads((upstream / "cilium-1.20.0-values.schema.json").read_text()),
        values(pod_cidr=pods, **options),
    )
    assert [error.message for error in jsonschema.Draft7Validator(schema).iter_errors(made)] == []
    assert list(undeclared(made, schema)) == []


@pytest.mark.parametrize(
    ("given", "mtu"),
    [({}, 1450), (builders.IPV6_ONLY, 1470), (builders.DUAL_STACK, 1450), ({"cni_encapsulation": "none"}, 1400)],
)
def test_the_mtu_is_the_pods_and_the_tunnels(given, mtu):
    assert values(cni_mtu=1400, **given)["MTU"] == mtu


def test_patterns_become_names_and_prefixes():
    found = values(cni_interface=r"^eth.*|bond0$|vlan\.7|en+|eth0.5")["devices"]
    assert found == ["eth+", "bond0", "vlan.7", "en+", "eth0.5"]


def test_the_users_values_win_over_defaults_and_keep_their_nulls():
    made = values(cluster_name="Prod_EU.1", cilium_values={"operator": {"replicas": 2, "affinity": None}})
    assert (made["operator"]["replicas"], made["operator"]["affinity"], made["operator"]["rollOutPods"]) == (
        2,
        None,
        True,
    )
    assert made["cluster"]["name"] == "prod-eu-1"


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    chart = networks.cilium_chart()
    networks.put_helm_on_path(monkeypatch)
    return lambda cache="a", **given: networks.attempt(
        "cilium", cni_source=str(chart), cache_dir=str(tmp_path / cache), **given
    )


@pytest.mark.parametrize("given", [{}, networks.HUBBLE], ids=["plain", "Hubble"])
def test_a_second_rendering_changes_nothing(attempt, given):
    (first, refusals), (second, _) = attempt("a", cilium_values=given), attempt("b", cilium_values=given)
    assert (refusals, json.dumps(first.network)) == ([], json.dumps(second.network))
    assert "Secret" not in [each["kind"] for each in first.network]
    assert [each for each in first.network_images if "@" in each] == []


def test_the_settings_arrive(attempt):
    text = "{{ .Release.Name }} $(HOME): no \N{ROCKET}"
    given = {"kube_proxy_mode": "none", "node_prefix": 26, "cilium_values": {"podAnnotations": {"note": text}}}
    artifacts, _ = attempt(image_repository="r.example/k8s", **networks.OPTIONS[2], **given)
    wanted = {
        "kube-proxy-replacement": "true",
        "cluster-pool-ipv4-mask-size": "26",
        "ipv4-native-routing-cidr": "10.244.0.0/16",
        "auto-direct-node-routes": "true",
        "mtu": "9000",
    }
    assert {key: config(artifacts)[key] for key in wanted} == wanted
    for name in ("cilium-agent", "cilium-operator"):
        assert [env(artifacts, name)[f"KUBERNETES_SERVICE_{part}"] for part in ("HOST", "PORT")] == [
            "2001:db8::9",
            "8443",
        ]
    assert containers(artifacts)["cilium-agent"]["image"] == "r.example/k8s/cilium/cilium:v1.20.0"
    assert artifacts.network_images[0] == "quay.io/cilium/cilium:v1.20.0"
    assert json.dumps(text) in json.dumps(artifacts.network)


@pytest.mark.parametrize(
    ("given", "start"),
    [
        ({"hubble": {"enabled": True}}, "renders keys with these slipway_cilium_values, in Secret cilium-ca"),
        ({"extraConfig": {"cluster-pool-ipv4-cidr": "10.0.0.0/8"}}, "renders cluster-pool-ipv4-cidr as 10.0.0.0/8"),
        ({"operator": {"hostNetwork": False}}, "renders cilium-operator off the host's network"),
        ({"operator": {"replicas": "many"}}, "cannot be rendered. Check it, and its values. helm said: Error: values"),
    ],
)
def test_values_that_would_break_the_cluster_are_refused(attempt, given, start):
    [refusal] = attempt(cilium_values=given)[1]
    assert refusal.startswith(start)


def test_with_only_a_version_the_pinned_chart_is_fetched(site, monkeypatch):
    networks.put_helm_on_path(monkeypatch)
    site.put(releases.artifact("cilium", "1.20.0", "", {}).url, networks.cilium_chart().read_bytes())
    artifacts, findings = sourcing.find(site.settings(version="1.34.3", cni="cilium"))
    assert (findings, site.take_downloads()) == ([], ["/helm.cilium.io/cilium-1.20.0.tgz"])
    assert len(artifacts.network_images) == 3


@pytest.mark.parametrize("given", [{}, networks.HUBBLE | NULLS], ids=["plain", "Hubble and nulls"])
@pytest.mark.parametrize("version", networks.HELMS)
def test_every_helm_makes_what_helm_3_makes_of_the_unchanged_chart(tmp_path, monkeypatch, version, given):
    chart, chosen = str(networks.cilium_chart()), values(cilium_values=given)
    options = ["--values=-", "--include-crds", "--skip-tests", "--namespace=kube-system", "--kube-version=1.34.3"]
    plain = process.run(str(networks.helm()), "template", "cilium", chart, *options, stdin=json.dumps(chosen))
    monkeypatch.setenv("PATH", str(networks.helm(version).parent))
    release = helm.Release(Artifact("manifest", "cilium", "", chart, "", 0, ""), "kube-system", VERSION, chosen)
    assert helm.render(release, tmp_path, pytest.fail, cilium.refuse_keys) == manifest.load(plain)


@pytest.mark.parametrize(
    ("given", "opening"),
    [
        ({"authentication": {"mutual": {"spire": {"enabled": True}}}}, "4250/tcp"),
        ({"tunnelProtocol": "geneve", "loadBalancer": {"mode": "dsr", "dsrDispatch": "geneve"}}, "6081/udp"),
    ],
)
def test_features_that_talk_between_nodes_get_their_ports(given, opening):
    assert cilium.openings(builders.settings(cni_encapsulation="none", cilium_values=given)) == ("4240/tcp", opening)


def test_no_image_goes_by_digest(upstream):
    def images(schema, chosen, path=""):
        if "useDigest" in schema.get("properties", ()) and chosen.get("useDigest") is not False:
            yield path
        for key, below in schema.get("properties", {}).items():
            yield from images(below, chosen.get(key) or {}, f"{path}{key}.") if "properties" in below else ()

    schema = json.loads((upstream / "cilium-1.20.0-values.schema.json").read_text())
    # The preflight check is a release of its own, with no agent.
    assert [path for path in images(schema, values()) if not path.startswith("preflight.")] == []
