"""Charts and built-in add-ons, from the entry to the plan."""

import json
import subprocess
from dataclasses import replace

import pytest
from scenarios import charts
from slipway_lab import addon_images

from plugins.plugin_utils.addons import built_in, node_local_dns
from plugins.plugin_utils.artifacts.catalog import Part
from plugins.plugin_utils.controller.addons import loading
from plugins.plugin_utils.model import kubespray
from unit import builders, networks
from unit.estate import CONTROL_PLANE

ONLINE = replace(builders.artifacts(), offline=False)
WEB = {"chart": "web", "repo": "https://charts.example.com", "version": "1.2.3"}


@pytest.fixture(autouse=True)
def _helm(monkeypatch, tmp_path):
    networks.put_helm_on_path(monkeypatch)
    monkeypatch.chdir(tmp_path)


def load(*addons, artifacts=ONLINE, **given):
    settings = builders.settings(**{"addons": list(addons), "cache_dir": "cache"} | given)
    loaded, findings = loading.load(builders.alone(settings), artifacts)
    return loaded, [finding.text for finding in findings]


@pytest.mark.parametrize(
    "entry",
    [
        {"chart": "oci://registry.example.com:5000/charts/web", "version": "1.2.3"},
        {"chart": "oci://registry.example.com:5000/charts/web:1.2.3"},
        {"chart": " web ", "repo": "oci://registry.example.com:5000/charts/", "version": "1.2.3", "values": "{}"},
    ],
)
def test_a_reference_may_be_spelt_in_several_ways(entry):
    [addon] = builders.settings(addons=[entry]).addons
    wanted = ("web", "oci://registry.example.com:5000/charts/web", "1.2.3", {})
    assert (addon.name, addon.chart.source, addon.chart.version, addon.chart.values) == wanted


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (WEB | {"version": None}, "needs one exact `version`"),
        (WEB | {"version": "^1.2"}, "needs one exact `version`"),
        (WEB | {"version": 1.10}, "was read as a number"),
        (WEB | {"chart": "example/web"}, "Give the bare name"),
        (WEB | {"patches": []}, "has an entry with the key patches"),
        (WEB | {"name": "Web"}, "is no name for a release"),
        (WEB | {"state": "absnet"}, "Did you mean absent?"),
        (WEB | {"value": {}}, "Did you mean values?"),
        ({"name": "metrics_server"}, "Did you mean metrics-server?"),
        ({"name": "metallb", "adresses": "192.0.2.240/28"}, "Did you mean addresses?"),
        ({"name": "metallb", "addresses": "192.0.2.250-192.0.2.240"}, "Write 192.0.2.224/28"),
        ({"name": "local-path", "path": "data"}, "is not a whole path"),
    ],
)
def test_a_wrong_entry_is_named(entry, words):
    assert words in builders.complaint(addons=[entry])


def test_a_chart_comes_from_its_repository_once_and_no_value_is_cached(site, tmp_path):
    for command in (["package", charts.shop(tmp_path / "shop")], ["repo", "index", "."]):
        subprocess.run(["helm", *command], check=True, capture_output=True)
    for name in ("index.yaml", "shop-1.0.0.tgz"):
        site.put(f"charts/{name}", (tmp_path / name).read_bytes())
    repo = site.url.replace("//", "//me:p%40ss@") + "/charts/"
    entry = {"chart": "shop", "repo": repo, "version": "1.0.0", "values": {"password": "hunter2"}}
    for downloads in (["/charts/index.yaml", "/charts/shop-1.0.0.tgz"], []):
        [loaded], findings = load(entry, trusted_cas=site.ca)
        log = site.take_log()
        assert (findings, loaded.part.own_images, [row[1] for row in log]) == ([], (charts.BUSYBOX,), downloads)
        assert all(row[3] == "Basic bWU6cEBzcw==" for row in log)
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("cache/**/*") if path.is_file())
    [text] = load(entry | {"version": "2.0.0"}, trusted_cas=site.ca)[1]
    assert ("cannot be downloaded" in text, "p%40ss" in text) == (True, False)


def test_a_local_chart_changes_with_its_files_and_values_alone(tmp_path):
    def inputs(**entry):
        return load({"chart": "shop", **entry})[0][0].part.inputs

    folder = charts.shop(tmp_path / "shop")
    (folder / ".helmignore").write_text("*.swp\nnotes/\n")
    first = inputs()
    (folder / "templates/a.swp").write_text("{{")
    (tmp_path / "values.yml").write_text("\ufeffgreeting: hi\r\n")
    assert inputs() == first != inputs(values={"greeting": "hi"}) == inputs(values="values.yml")
    assert "its chart is 1.0.0" in load({"chart": "shop", "version": "1.0.1"})[1][0]
    assert "Write {name: NAME, chart: shop}" in load("shop")[1][0]
    assert "slipway_bundle lacks it" in load(WEB, artifacts=builders.artifacts())[1][0]


def test_a_folder_of_that_name_stays_a_manifest(tmp_path):
    assert load("node-local-dns")[0][0].part.built_in == "node-local-dns"
    (tmp_path / "node-local-dns").mkdir()
    (tmp_path / "node-local-dns/a.json").write_text(json.dumps(charts.config("mine")))
    assert load("node-local-dns")[0][0].objects == [charts.config("mine")]


def test_the_cache_takes_the_services_address_only_where_it_can():
    def arguments(**given):
        return load("node-local-dns", **given)[0][0].objects[-1]["spec"]["template"]["spec"]["containers"][0]

    assert arguments()["args"][0] == "-localip=169.254.20.10,10.96.0.10"
    assert arguments(image_repository="r.example")["image"].startswith("r.example/dns/")
    assert "Add {clusterDNS: [169.254.20.10, 10.96.0.10]}" in load("node-local-dns", kube_proxy_mode="ipvs")[1][0]
    pointed = {"kube_proxy_mode": "ipvs", "kubelet_config": {"clusterDNS": ["169.254.20.10"]}}
    assert arguments(**pointed)["args"][0] == "-localip=169.254.20.10"


def test_the_lab_packs_the_images_that_are_asked_for():
    assert (addon_images.NODE_CACHE, addon_images.HELPER) == (node_local_dns.IMAGE, built_in.HELPER_IMAGE)


def with_parts(estate, *parts):
    return estate.but(artifacts=replace(estate.artifacts, addons=parts))


METRICS = Part("addon.metrics-server", "1", built_in="metrics-server")


def test_metrics_server_brings_the_kubelets_certificates_and_they_stay(blank):
    built = blank.setting(kubelet_serving_certs=False).applied().but(common=blank.common)
    estate = with_parts(built, METRICS)
    assert estate.restarts()["m1"] == [*CONTROL_PLANE, "kubelet"]
    path = "/etc/kubernetes/pki/kubelet.crt"
    assert built.having("w1", owned=[*built.states["w1"].owned, path]).plan().cluster.completed["kubelet_serving_certs"]


def test_kubesprays_switches_are_read():
    variables = {
        "metrics_server_enabled": "yes",
        "metallb_enabled": True,
        "metallb_config": {"address_pools": {"primary": {"ip_range": ["192.0.2.240/28"]}}, "layer2": ["primary"]},
        "local_path_provisioner_enabled": False,
        "enable_nodelocaldns": True,
        "nodelocaldns_ip": "169.254.25.10",
    }
    wanted, findings = kubespray.switched_on(
        variables, builders.settings(addons=[{"name": "metrics-server", "state": "absent"}])
    )
    options = {"metallb": {"addresses": ("192.0.2.240/28",)}, "node-local-dns": {"address": "169.254.25.10"}}
    assert ({addon.name: addon.options for addon in wanted}, findings) == (options, [])
    _, [finding] = kubespray.switched_on(variables | {"metallb_config": {"layer3": {}}}, builders.settings())
    assert (finding.fatal, "list metallb in slipway_addons" in finding.text) == (True, True)


def test_a_switch_restarts_nothing_in_a_cluster_of_the_first_release(blank):
    inputs = with_parts(blank.setting(profile="none").applied(), METRICS).inputs()
    spec = replace(inputs.spec, switched_on=builders.settings(addons=[{"name": "metrics-server"}]).addons)
    settled = replace(inputs, spec=spec).with_defaults_settled()
    assert (settled.artifacts.addons, settled.spec.common.kubelet_serving_certs) == ((), None)
    assert "List that in slipway_addons" in settled.spec.findings[-1].text


def test_only_site_deletes_on_a_confirmation(built):
    claim = "/api/v1/namespaces/shop/persistentvolumeclaims/orders"
    estate = built.with_live(
        stored=built.live.stored | {"addon.shop": "absent"},
        addons={"addon.shop": {"release": "", "leaving": [claim], "guarded": [claim]}},
    )
    assert "PersistentVolumeClaim orders in shop left the add-on shop" in estate.warnings()[0]
    for confirm, operation, changes in (("kubernetes", "site", 1), ("other", "site", 0), ("kubernetes", "upgrade", 0)):
        assert (
            len(estate.setting(confirm=confirm).but(operation=operation).attempt().cluster_changes["addons"]) == changes
        )


def test_what_would_break_the_cluster_is_refused(built):
    held = built.with_live(stored=built.live.stored | {"addon.shop": "1"})
    assert (
        "is a manifest, which cannot change in place"
        in with_parts(held, Part("addon.shop", "2", "shop")).problems()[-1]
    )
    pool = with_parts(built, Part("addon.metallb", "1", built_in="metallb"))
    assert (
        "hold 192.0.2.21, which is w1's"
        in pool.setting(addons=[{"name": "metallb", "addresses": "192.0.2.20 - 192.0.2.21"}]).problem()
    )
    assert (
        "the broadcast address of 192.0.2.0/24. Write 192.0.2.240-192.0.2.254."
        in pool.setting(addons=[{"name": "metallb", "addresses": "192.0.2.240/28"}]).problem()
    )
