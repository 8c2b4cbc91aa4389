"""What containerd is told of registries and proxies, and the embedded registry."""

import base64
import tomllib

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from plugins.plugin_utils.artifacts import catalog
from plugins.plugin_utils.node import software
from plugins.plugin_utils.node.runtimes import runtime
from plugins.plugin_utils.planning import plan_summary
from unit import builders

CONFIG, PROXY, CAS = "/etc/containerd/config.toml", "/etc/slipway/proxy.env", "/etc/slipway/registry-cas.crt"
HOSTS = "/etc/containerd/certs.d/{}/hosts.toml"
PULL = {"capabilities": ["pull", "resolve"]}
EVERYONE = ("m1", "m2", "m3", "w1", "w2")
APP = "r.example:5000/team/app:1"


@pytest.fixture(scope="module")
def ca(built):
    return built.shared["pki/ca.crt"]


def files(**given):
    context = builders.context(settings=builders.settings(**given), node=builders.node(), cluster=builders.cluster())
    return {file.path: file for file in runtime.service(context).files}


def registry_part(file):
    return tomllib.loads(file.content)["plugins"]["io.containerd.cri.v1.images"]["registry"]


def steps(estate, host, *concerns):
    return [str(each) for concern in concerns for each in estate.plan().hosts[host].changes[concern]]


def test_with_no_settings_there_is_nothing_about_registries():
    made = files()
    assert set(made) == {"/etc/systemd/system/containerd.service", CONFIG, "/etc/crictl.yaml"}
    assert (registry_part(made[CONFIG]), made[CONFIG].mode) == ({"config_path": "/etc/containerd/certs.d"}, 0o644)


def test_each_hosts_file_holds_its_mirrors_in_order(ca):
    registries = {
        "docker.io": {"mirrors": ["z.example/hub", "http://[2001:db8::1]:5000", "a.example:8443"]},
        "a.example:8443": {"skip_verify": True},
    }
    made = files(registries=registries, trusted_cas=ca)
    parsed = {path: tomllib.loads(file.content) for path, file in made.items() if path.endswith("hosts.toml")}
    mirrors = {
        "https://z.example/v2/hub": {**PULL, "ca": CAS, "override_path": True},
        "http://[2001:db8::1]:5000": PULL,
        "https://a.example:8443": {**PULL, "ca": CAS, "skip_verify": True},
    }
    assert parsed == {
        HOSTS.format("_default"): {"ca": CAS},
        HOSTS.format("docker.io"): {"server": "https://registry-1.docker.io", "ca": CAS, "host": mirrors},
        HOSTS.format("z.example"): {"server": "https://z.example", "ca": CAS},
        HOSTS.format("[2001:db8::1]:5000"): {"server": "http://[2001:db8::1]:5000"},
        HOSTS.format("a.example:8443"): {"server": "https://a.example:8443", "ca": CAS, "skip_verify": True},
    }
    assert list(parsed[HOSTS.format("docker.io")]["host"]) == list(mirrors)
    assert made[CAS].content == ca


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1))
@example('a"b\'c"""')
@example("back\\slash\\u0041\\")
@example("pässwörd 密码 🔑")
@example("line\nbreak\t#$HOME%s")
def test_any_password_arrives_as_it_is(password):
    login = {"username": "robot$team+ci", "password": password}
    config = files(registries={"docker.io": login, "r.example:5000": login})[CONFIG]
    assert registry_part(config)["configs"] == {
        "registry-1.docker.io": {"auth": login},
        "r.example:5000": {"auth": login},
    }


def test_secret_files_are_for_root_alone_and_reach_no_change(blank):
    estate = blank.but(artifacts=builders.artifacts(more_images=[catalog.REGISTRY_IMAGE]), password="hunter1").setting(
        bundle="k8s.tar",
        embedded_registry=True,
        registries={"r.example": {"username": "me", "password": "hunter2"}},
        http_proxy="http://me:hunter3@proxy.example",
    )
    login = base64.b64encode(b"slipway:hunter1").decode()
    secret = {
        path: file.mode
        for path, file in estate.files("m1").items()
        if "hunter" in file.content or login in file.content
    }
    paths = [
        CONFIG,
        PROXY,
        HOSTS.format("docker.io"),
        HOSTS.format("registry.k8s.io"),
        "/etc/slipway/registry/password",
    ]
    assert secret == dict.fromkeys(paths, 0o600)
    assert [estate.written("m1")[path] for path in paths] == [None] * 5
    undone = estate.applied().setting(embedded_registry=False, registries={}, http_proxy=None)
    for made in (estate.plan(), undone.plan()):
        shown = f"{made} {plan_summary.changes(made)}"
        assert "hunter" not in shown
        assert login not in shown


def test_the_proxy_is_for_the_runtime_alone_and_bypasses_the_cluster(blank):
    estate = blank.but(artifacts=builders.artifacts(cni="none")).having("w1", builders.host("198.51.100.21/25"))
    estate = estate.setting(http_proxy="proxy.example:3128", no_proxy=".corp.example,localhost", dns_domain="k8s.test")
    assert estate.files("w1")[PROXY].content.splitlines()[1:] == [
        "HTTP_PROXY='http://proxy.example:3128'",
        "HTTPS_PROXY='http://proxy.example:3128'",
        "NO_PROXY='localhost,127.0.0.1,::1,w1,198.51.100.0/25,192.0.2.11,192.0.2.12,192.0.2.13,10.244.0.0/16,"
        "10.96.0.0/12,.svc,.k8s.test,.corp.example'",
    ]
    mentions = [path for path, text in estate.written("m1").items() if PROXY in str(text) or ":3128" in str(text)]
    assert mentions == ["/etc/systemd/system/containerd.service"]


def test_a_new_master_on_the_same_segment_restarts_no_runtime(blank):
    estate = blank.setting(https_proxy="proxy.example:3128").but(masters=("m1",)).applied()
    assert steps(estate.but(masters=("m1", "m2", "m3")), "w1", "runtime") == []


def test_settings_that_are_taken_away_take_their_files(built, ca):
    mirrored = built.setting(registries={"docker.io": {"mirrors": "m.example"}}, trusted_cas=ca)
    assert mirrored.restarts() == {}
    proxied = mirrored.setting(http_proxy="proxy.example:3128").applied()
    assert proxied.plays() == {}
    undone = proxied.but(common=built.common)
    assert steps(undone, "w1", "runtime") == [
        "write /etc/systemd/system/containerd.service",
        *(f"remove {HOSTS.format(name)}" for name in ("_default", "docker.io", "m.example")),
        *(f"remove {PROXY}", f"remove {CAS}", "restart containerd.service"),
    ]
    assert undone.applied().states["w1"].files == built.states["w1"].files


@pytest.fixture(scope="module")
def embedding(blank):
    whole = builders.artifacts(more_images=[catalog.REGISTRY_IMAGE, APP], arches=("amd64", "arm64"))
    return blank.but(artifacts=whole).setting(bundle="k8s.tar", embedded_registry=True, extra_images=APP)


@pytest.fixture(scope="module")
def embedded(embedding):
    return embedding.applied()


def test_every_master_serves_every_image_for_every_architecture(embedding):
    wanted = [*builders.KUBEADM_IMAGES, catalog.HAPROXY_IMAGE, catalog.REGISTRY_IMAGE, APP]
    served = {host: [each.subject for each in embedding.changes(host) if each.verb == "serve"] for host in ("m2", "w1")}
    assert served == {"m2": wanted, "w1": []}
    sent = {
        host: [each.arch for each in software.to_send(embedding.context(host)) if each.reference == APP]
        for host in served
    }
    assert sent == {"m2": ["amd64", "arm64"], "w1": []}
    config = yaml.safe_load(embedding.written("m2")["/etc/slipway/registry/config.yaml"])
    assert (config["http"]["addr"], config["storage"]["maintenance"]["readonly"]) == (
        "192.0.2.12:5000",
        {"enabled": True},
    )


def test_nodes_ask_the_masters_first_through_their_balancer(embedding):
    made = embedding.setting(registries={"r.example:5000": {"mirrors": "m.example"}}).files("w1")
    own = {
        **PULL,
        "override_path": True,
        "ca": "/etc/kubernetes/pki/ca.crt",
        "header": {"Authorization": f"Basic {base64.b64encode(b'slipway:first-password').decode()}"},
    }
    assert list(tomllib.loads(made[HOSTS.format("r.example:5000")].content)["host"].items()) == [
        ("https://127.0.0.1:7444/v2/r.example-5000", own),
        ("https://m.example", PULL),
    ]
    relay = made["/etc/slipway/haproxy/haproxy.cfg"].content.partition("listen registry")[2]
    assert [line.split()[-1] for line in relay.splitlines() if line.startswith(("  bind", "  server"))] == [
        *("127.0.0.1:7444", "192.0.2.11:5000", "192.0.2.12:5000", "192.0.2.13:5000")
    ]


def test_a_second_run_keeps_the_registrys_password_and_changes_nothing(embedded):
    again = embedded.but(password="second-password")
    assert (again.plan().cluster.registry_password, again.plays()) == ("first-password", {})


def test_turning_the_registry_off_removes_it(embedded):
    off = embedded.setting(embedded_registry=False)
    assert steps(off, "m1", "registry") == [
        "remove /etc/slipway/registry/config.yaml",
        "remove /etc/slipway/registry/password",
        "remove /etc/systemd/system/slipway-registry.service",
    ]
    assert steps(off, "w1", "images", "runtime", "balancer") == [
        f"add image {APP}",
        *(f"remove {HOSTS.format(name)}" for name in ("docker.io", "r.example:5000", "registry.k8s.io")),
        *("write /etc/slipway/haproxy/haproxy.cfg", "reload slipway-balancer.service"),
    ]
    assert off.applied().plays() == {}


def test_the_registry_needs_a_bundle(embedding):
    assert embedding.setting(bundle=None).problem() == (
        "slipway_embedded_registry is filled from a bundle, and slipway_bundle is not set. Set it, or turn the registry"
        " off."
    )


def test_the_registry_needs_its_own_image_in_the_bundle(embedding):
    problem = embedding.but(artifacts=builders.artifacts(more_images=[APP])).problem()
    assert problem.startswith(f"{', '.join(EVERYONE)}: slipway_bundle lacks {catalog.REGISTRY_IMAGE} for amd64.")
