"""The `ipvs` and `external` balancers. HAProxy's and keepalived's own checkers judge their files."""

import itertools
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from slipway_lab import debian

from plugins.module_utils.host import process, units
from plugins.module_utils.network import hosts_entry
from plugins.module_utils.shared import layout
from plugins.plugin_utils import operations
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.node.balancers import balancer, ipvs, load_balancers
from plugins.plugin_utils.planning.plan import Inputs
from unit import builders
from unit.estate import order

EXTERNAL = {"api_balancer": "external", "api_endpoint": "192.0.2.250"}
BALANCERS = {"lb1": builders.host("192.0.2.201"), "lb2": builders.host("192.0.2.202")}


@pytest.fixture(scope="module")
def accepts(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("unpacking Debian's keepalived and HAProxy needs root")
    tree, root = debian.unpack("trixie", ["haproxy", "keepalived"]), tmp_path_factory.mktemp("checkers")
    files = tree.with_libraries({name: tree.find(name) for name in ("haproxy", "keepalived")})
    files |= {f"usr/bin/{name}": "/bin/true" for name in ("test", "touch", "rm")}
    for name, source in (files | {"etc/passwd": "/etc/passwd"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)
    shutil.copytree(tree.root / "etc/keepalived", root / "etc/keepalived")
    with (root / "etc/passwd").open("a") as users:
        users.write("haproxy:x:99:99::/:/bin/false\n")
    (root / "etc/group").write_text("haproxy:x:99:\n")
    (root / "dev").mkdir()
    (root / "dev/null").touch()
    path = "/config"

    def check(program, content):
        (root / "config").write_text(content)
        options = ["-c", "-f", path] if program == "haproxy" else ["--config-test", f"--use-file={path}"]
        done = subprocess.run(["chroot", root, f"/{program}", *options], capture_output=True, text=True, timeout=30)
        return done.returncode, done.stderr

    return check


def planned(estate, states=BALANCERS, unreachable=(), in_play=None, **given):
    spec = estate.setting(**given).spec()
    spec = inventory.with_load_balancers(spec, (*states, *unreachable), dict.fromkeys((*states, *unreachable), {}))  # noqa: RUF024
    spec = replace(spec, in_play=frozenset(in_play or spec.roster.all_hosts))
    return operations.named("site").plan(
        Inputs(spec, estate.states | states, dict.fromkeys(unreachable, "timed out"), estate.artifacts, estate.now)
    )


def said(made, fatal=True):
    return " ".join(problems.sentences(made.findings, fatal=fatal))


@pytest.mark.parametrize("networks", [{}, builders.IPV6_ONLY], ids=["IPv4", "IPv6"])
def test_keepalived_accepts_the_ipvs_configuration(accepts, networks):
    settings = builders.settings(api_balancer="ipvs", **networks)
    backends = [builders.ips_for(settings, last)[0] for last in (11, 12, 13)]
    [file] = next(
        each.files for each in load_balancers.backend_configs(backends, settings) if each.unit == layout.IPVS_UNIT
    )
    assert accepts("keepalived", file.content) == (0, "")
    assert [line.split()[1] for line in file.content.splitlines() if "real_server" in line] == backends * 2
    assert accepts("keepalived", file.content.replace("lb_kind", "lb_kin"))[0] != 0


@pytest.mark.parametrize("count", [1, 2, 3])
def test_ipvs_serves_from_the_ready_masters_or_else_from_all(tmp_path, count):
    """The file's own commands are run for each set of ready masters."""
    backends = [f"192.0.2.{11 + index}" for index in range(count)]
    text = ipvs.config_file(backends, builders.settings(api_balancer="ipvs")).content
    _, serving, watched = text.replace("/run/slipway-ipvs", str(tmp_path)).split("virtual_server ")
    assert serving.startswith("169.254.97.2 6443 ")
    assert ["/readyz" in each for each in (serving, watched)] == [False, True]

    def passes(server, keyword, ip):
        block = server.split(f"real_server {ip} ")[1].split("real_server")[0]
        return all(subprocess.call(line.split()) == 0 for line in re.findall(f'{keyword} "(.*)"', block))

    for size in range(count, -1, -1):
        for ready in itertools.combinations(backends, size):
            for ip in backends:
                assert passes(watched, "notify_up" if ip in ready else "notify_down", ip)
            assert [ip for ip in backends if passes(serving, "misc_path", ip)] == list(ready or backends)


def test_only_the_haproxy_versions_that_can_hang_get_the_filter_in_each_relay(accepts):
    content = balancer.config(["192.0.2.11"], registry=True)
    assert content.count("  .if version_before(3.2)\n  filter trace quiet\n  .endif\n") == 2
    assert accepts("haproxy", content) == (0, "")


@pytest.mark.parametrize(("own", "floating"), [("192.0.2.201", "192.0.2.250"), ("2001:db8::201", "2001:db8::250")])
def test_the_load_balancers_files_are_accepted(accepts, blank, own, floating):
    states = dict.fromkeys(BALANCERS, builders.host(own))
    load_balancer = planned(blank, states, api_balancer="external", api_endpoint=floating).balancers["lb1"]
    _, masters, user = load_balancer.services["haproxy"].files
    assert accepts("haproxy", user.content + masters.content) == (0, "")
    # The checker sees no interfaces here.
    _, complaints = accepts("keepalived", load_balancer.services["floating"].files[1].content)
    assert [line for line in complaints.splitlines() if "Unknown interface" not in line] == []


def test_a_load_balancer_starts_as_root_for_selinux_and_then_drops_it(blank):
    unit, masters, user = planned(blank, **EXTERNAL).balancers["lb1"].services["haproxy"].files
    entries = dict(line.split("=", 1) for line in unit.content.splitlines() if "=" in line)
    assert {"DynamicUser", "NoNewPrivileges", "User"} & set(entries) == set()
    assert entries["ExecStart"].endswith(f"-f {user.path} -f {masters.path}")
    # The list of masters is also written under an older unit, which is not root.
    assert ["user haproxy" in each.content for each in (user, masters)] == [True, False]


def test_keepalived_follows_haproxy_without_systemctl_which_selinux_denies_it(blank):
    services = planned(blank, **EXTERNAL).balancers["lb1"].services
    assert "RuntimeDirectory=slipway-load-balancer\n" in services["haproxy"].files[0].content
    assert 'script "/usr/bin/test -d /run/slipway-load-balancer"' in services["floating"].files[1].content


def test_ipvs_takes_haproxy_s_place_and_stays_out_of_kube_proxy_s_way(blank):
    estate = blank.setting(
        api_balancer="ipvs", kube_proxy_mode="ipvs", kube_proxy_config={"ipvs": {"excludeCIDRs": ["10.0.0.0/24"]}}
    )
    made, files = estate.context("w1").documents, estate.files("w1")
    assert made.cluster["controlPlaneEndpoint"] == "169.254.97.2:6443"
    assert made.proxy["ipvs"]["excludeCIDRs"] == ["10.0.0.0/24", "169.254.97.2/32"]
    assert layout.BALANCER_CONFIG not in files
    assert {"load ip_vs", "install package keepalived"} <= set(map(str, estate.changes("w1")))
    assert estate.applied().plays() == {}


def test_ipvs_follows_the_masters_with_a_reload(blank):
    estate = blank.setting(api_balancer="ipvs").but(masters=("m1",)).applied().but(masters=("m1", "m2", "m3"))
    assert list(map(str, estate.changes("w1"))) == [f"write {layout.IPVS_CONFIG}", f"reload {layout.IPVS_UNIT}"]


def test_the_api_s_name_is_in_the_certificate_beside_its_address(blank):
    context = blank.setting(api_balancer="ipvs", ipvs_name="apiserver.cluster.local").context("m1")
    assert context.endpoint == "apiserver.cluster.local:6443"
    assert context.documents.cluster["apiServer"]["certSANs"] == ["apiserver.cluster.local", "169.254.97.2"]


@pytest.mark.parametrize("original", [b"", b"127.0.0.1 localhost mine", b"# \xe9\r\n127.0.0.1 a\r\n\n"])
def test_the_hosts_file_gets_one_line_and_then_its_own_bytes_back(tmp_path, original):
    path = tmp_path / "hosts"
    path.write_bytes(original)
    for entry in ("10.0.0.1 old", "169.254.97.2 api", "169.254.97.2 api"):
        hosts_entry.keep(entry, str(path))
    assert path.read_bytes() == b"169.254.97.2 api # slipway\n" + original
    hosts_entry.keep(None, str(path))
    assert path.read_bytes() == original


def test_a_lone_load_balancer_gives_the_endpoint_and_needs_no_keepalived(blank):
    made = planned(blank, {"192.0.2.201": BALANCERS["lb1"]}, api_balancer="external")
    assert said(made) == ""
    assert str(made.cluster.completed["api_endpoint"]) == "192.0.2.201:6443"
    assert list(made.balancers["192.0.2.201"].services) == ["haproxy"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"api_balancer": "external"}, "slipway_api_endpoint is not set. Give a free address"),
        (EXTERNAL | {"api_endpoint": "api.example"}, "Give it in slipway_floating_address."),
        (EXTERNAL | {"api_endpoint": "192.0.2.201"}, "lb1: the floating address 192.0.2.201 is its own."),
        (EXTERNAL | {"api_endpoint": "198.51.100.1"}, "is on none of its networks"),
        (EXTERNAL | {"api_endpoint": "192.0.2.21"}, "w1: the floating address 192.0.2.21 is its own."),
        (EXTERNAL | {"api_endpoint": "10.244.0.9"}, "lies inside slipway_pod_cidr"),
    ],
)
def test_a_floating_address_that_cannot_work_is_refused(blank, given, words):
    assert words in said(planned(blank, **given))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"api_endpoint": "api.example"}, "has no effect unless slipway_api_balancer is external"),
        ({"api_balancer": "ipvs", "ipvs_address": "10.103.97.2"}, "lies inside slipway_service_cidr 10.96.0.0/12"),
        ({"api_balancer": "ipvs", "kube_proxy_mode": "nftables"}, "empties the kernel's IPVS table"),
        ({"oidc_client_id": "x"}, "has no effect unless slipway_oidc_issuer_url is set"),
        ({"oidc_issuer_url": "https://login.example"}, "has no effect unless slipway_oidc_client_id is set"),
        ({"cloud_config": "a=b"}, "has no effect unless slipway_cloud_provider is set"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(blank, given, words):
    assert words in blank.setting(**given).problem()


def test_a_load_balancer_that_is_down_stops_only_the_founding(blank):
    one = {"lb1": BALANCERS["lb1"]}
    assert "lb2: this load balancer is unreachable" in said(planned(blank, one, ["lb2"], **EXTERNAL))
    live = planned(blank.setting(**EXTERNAL).applied(), one, ["lb2"])
    assert (said(live), order(live)["load_balancers"]) == ("", ["lb1"])


HOLDING = builders.host("192.0.2.202", "192.0.2.250/32")


@pytest.mark.parametrize(
    ("live", "lb2", "unclaimed"),
    [
        (False, BALANCERS["lb2"], "192.0.2.250"),
        (False, None, "192.0.2.250"),
        (False, HOLDING, None),
        (True, BALANCERS["lb2"], "192.0.2.250"),
        (True, None, None),
        (True, HOLDING, None),
    ],
)
def test_the_floating_address_is_unclaimed_only_if_no_load_balancer_can_have_it(blank, live, lb2, unclaimed):
    estate = blank.setting(**EXTERNAL)
    states = {"lb1": BALANCERS["lb1"]} | ({"lb2": lb2} if lb2 else {})
    made = planned(estate.applied() if live else estate, states, [] if lb2 else ["lb2"])
    assert {each.unclaimed_address for each in made.balancers.values()} == {unclaimed}


@pytest.mark.parametrize("address", ["192.0.2.201", "198.51.100.1"], ids=["its own", "by NAT"])
def test_an_address_that_does_not_float_is_not_unclaimed(blank, address):
    made = planned(blank, {"lb1": BALANCERS["lb1"]}, api_balancer="external", api_endpoint=address)
    assert made.balancers["lb1"].unclaimed_address is None


def test_no_cluster_is_founded_with_the_load_balancers_left_out(blank):
    assert "--limit leaves out lb1, lb2" in said(planned(blank, in_play=blank.masters, **EXTERNAL))


def test_the_ipvs_address_is_a_local_route_so_that_a_master_reaches_its_own_api_server(blank):
    unit = blank.setting(api_balancer="ipvs").written("m1")[f"{layout.UNIT_DIR}/{layout.IPVS_UNIT}"]
    route = f"local 169.254.97.2 dev lo src {blank.context('m1').node.ip}"
    assert {f"ExecStartPre=ip route replace {route}", f"ExecStopPost=-ip route delete {route}"} <= set(
        unit.splitlines()
    )


def test_the_default_image_and_a_package_that_cannot_read_the_filter_go_without_it(blank, tmp_path, monkeypatch):
    assert "filter" not in blank.written("m1")[layout.BALANCER_CONFIG]
    states = {"lb1": builders.host("192.0.2.201", has_old_haproxy=True), "lb2": BALANCERS["lb2"]}
    old, unknown = (
        each.services["haproxy"].step(1)["service"] for each in planned(blank, states, **EXTERNAL).balancers.values()
    )
    assert ["filter" in str(service) for service in (old, unknown)] == [False, True]
    monkeypatch.setitem(process.ENVIRONMENT, "PATH", str(tmp_path))
    for banner, expected in (("HA-Proxy version 1.8.27-493ce0b 2020/11/06", old), ("HAProxy version 2.4.22", unknown)):
        (tmp_path / "haproxy").write_text(f"#!/bin/sh\necho {banner}\n")
        (tmp_path / "haproxy").chmod(0o755)
        assert list(units.for_this_host(unknown)["files"]) == list(expected["files"])


def test_a_balancer_whose_file_was_deleted_restarts_for_a_reload_may_not_see_the_new_one(built):
    files = {path: file for path, file in built.states["w1"].files.items() if path != layout.BALANCER_CONFIG}
    assert built.having("w1", files=files).restarts() == {"w1": [layout.BALANCER_UNIT]}
