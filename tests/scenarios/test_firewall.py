"""What a machine outside the cluster can reach, behind ufw, behind firewalld and with neither. In order."""

import pytest
import yaml
from scenarios import charts
from scenarios.harness import Lab, eventually
from unit import pages

HOSTS = ["m1", "m2", "m3", "w1"]
NODE_PORT = 30080
ENABLE = {
    "ufw": "ufw allow 22/tcp && ufw --force enable && systemctl enable ufw",
    "firewalld": "systemctl enable --now firewalld",
}


@pytest.fixture(scope="module")
def lab():
    made = Lab(3, 1)
    made.do("add", "outsider")
    made.unlist("outsider")
    for host, firewall in {"m1": "ufw", "m2": "firewalld", "w1": "ufw"}.items():
        made.ssh(host, ENABLE[firewall])
    web = charts.web("web", "echo open >/tmp/index.html; exec httpd -f -p 8080 -h /tmp")
    ports = [{"port": 80, "targetPort": 8080, "nodePort": NODE_PORT}]
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
    service["spec"] = {"type": "NodePort", "selector": {"app": "web"}, "ports": ports}
    made.set(slipway_expose_metrics=True, slipway_addons=[charts.addon("web", web, service)])
    made.set(
        **yaml.safe_load(next(text for text in pages.examples("migrate/kubespray.md", "yaml") if "anonymous" in text))
    )
    made.predicted()
    return made


def listening(lab, host):
    rows = map(str.split, lab.ssh(host, "ss --listening --tcp --numeric --no-header").splitlines())
    addresses = (row[3] for row in rows if not row[3].startswith(("127.", "[::1]")))
    return {int(address.rpartition(":")[2]) for address in addresses} - {22}


def answering(lab, origin, host, family=4):
    return {port for port in (*listening(lab, host), NODE_PORT) if lab.answers(origin, host, port, family)}


def assert_closed(lab, host):
    assert 10250 in listening(lab, host)
    api = {6443} if host.startswith("m") else set()
    assert answering(lab, "outsider", host) == {*api, NODE_PORT}, host
    assert answering(lab, "outsider", host, family=6) <= api, host


def test_only_the_api_and_the_node_ports_answer(lab):
    for host in HOSTS:
        assert_closed(lab, host)
    assert answering(lab, "w1", "m2") == {*listening(lab, "m2"), NODE_PORT}
    assert lab.play().changed == 0


def test_the_recipe_for_anonymous_access_leaves_only_its_paths(lab):
    def status(path):
        request = f"GET {path} HTTP/1.0\r\n\r\n"
        return lab.ssh("outsider", "openssl s_client -quiet -connect 10.77.0.11:6443", request, check=False).split()[1]

    assert (status("/readyz"), status("/version")) == ("200", "401")


def test_no_way_leads_to_a_pod_but_through_its_service(lab):
    pod = lab.get("pods -l app=web")["items"][0]["status"]["podIP"]
    fetch = f"python3 -c \"import socket; socket.create_connection(('{pod}', 8080), 2); print('yes')\""
    lab.ssh("outsider", f"ip route add {pod} via 10.77.0.101")
    assert [lab.ssh(origin, fetch, check=False) for origin in ("outsider", "m2")] == ["", "yes"]


def test_a_worker_that_is_added_later_joins_and_one_that_was_off_admits_it(lab):
    lab.do("stop", "w1")
    lab.do("add", "w2")
    lab.ssh("w2", ENABLE["firewalld"])
    # It sends from the first of its addresses, which is not the node's.
    lab.ssh("w2", "ip address add 10.77.0.250/24 dev eth0")
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w2"].update(slipway_node_ip="10.77.0.250"))
    eventually(lambda: "w1" not in lab.ready_nodes())
    lab.predicted("--limit", "w2")
    lab.do("start", "w1")
    for host in HOSTS:
        eventually(lambda host=host: lab.answers("w2", host, 10250))
    eventually(lambda: lab.answers("outsider", "w2", NODE_PORT), 180)
    for host in ("w1", "w2"):
        assert_closed(lab, host)
    assert lab.play().changed == 0


def test_a_master_joins_with_the_others_outside_the_limit_and_is_shut_out_when_it_leaves(lab):
    lab.do("add", "m4")
    lab.predicted("--limit", "m4")
    lab.assert_one_cluster(["m1", "m2", "m3", "m4"], ["w1", "w2"])
    lab.remove("m4,w2")
    for gone in ("m4", "w2"):
        lab.unlist(gone)
        eventually(lambda gone=gone: not any(lab.answers(gone, host, 10250) for host in HOSTS), 20)
    assert lab.play().changed == 0


def test_the_table_outlasts_a_reload_and_comes_back_after_a_flush(lab):
    lab.ssh("m1", "ufw reload")
    lab.ssh("m2", "firewall-cmd --reload")
    lab.ssh("m3", "nft delete table inet slipway")
    assert not any(lab.answers("outsider", host, 2379) for host in ("m1", "m2"))
    eventually(lambda: not lab.answers("outsider", "m3", 2379), 45)
    lab.ssh("m3", "systemctl stop slipway-firewall")
    assert "m3: slipway-firewall.service is stopped" in " ".join(lab.status(fails=True)["problems"])
    assert lab.play().of("m3") == {"start slipway-firewall.service"}
    assert not lab.answers("outsider", "m3", 2379)


def test_further_sources_are_admitted_and_leave_opens_all(lab):
    address = lab.ssh("outsider", "hostname -I").split()[0]
    run = lab.predicted(slipway_firewall_sources=address)
    assert {unit for _, unit in run.restarts} == {"slipway-firewall.service"}
    assert all(lab.answers("outsider", host, 10250) for host in HOSTS)
    lab.predicted(slipway_firewall="leave")
    assert lab.answers("controller", "m3", 2379)
