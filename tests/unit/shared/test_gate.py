"""The health and quorum gate before a master changes."""

import pytest

from plugins.module_utils.shared import etcd_members
from plugins.module_utils.shared.errors import HostError
from unit import builders

OWN, SECOND, THIRD = ALL = "192.0.2.3", "192.0.2.30", "192.0.2.31"
SICK = f"etcd member {SECOND} (https://{SECOND}:2380) is unhealthy: no answer"
UNREACHABLE = f"the API server at {SECOND} is not ready"


def members(*sick):
    return [builders.member(ip, healthy=ip not in sick) for ip in reversed(ALL)]


@pytest.mark.parametrize(
    ("sick", "unreachable", "stops_etcd", "joins", "expected"),
    [
        pytest.param([], [], True, False, [], id="all is well"),
        pytest.param([SECOND], [], True, False, [SICK], id="another member is sick"),
        pytest.param([], [SECOND], False, False, [UNREACHABLE], id="another API server is down"),
        pytest.param([OWN], [OWN], True, False, [], id="only this master is down"),
        pytest.param([OWN, SECOND], [OWN, SECOND], True, False, [], id="what is down may be mended"),
        pytest.param([SECOND], [OWN, SECOND], True, False, [SICK], id="its member still holds the quorum"),
        pytest.param([SECOND], [OWN, SECOND], False, False, [], id="its member is left running"),
        pytest.param([OWN, SECOND], [OWN, SECOND], True, True, [SICK, UNREACHABLE], id="a join needs all others"),
        pytest.param([OWN], [OWN], True, True, [], id="a join may replace its own member"),
    ],
)
def test_obstacles(sick, unreachable, stops_etcd, joins, expected):
    apis = {ip: ip not in unreachable for ip in ALL}
    assert etcd_members.obstacles(members(*sick), OWN, apis, stops_etcd=stops_etcd, joins=joins) == expected


def test_a_single_master_may_change():
    assert etcd_members.obstacles([builders.member(OWN)], OWN, {OWN: True}, stops_etcd=True, joins=False) == []


@pytest.mark.parametrize("ips", [ALL, ("2001:db8::3", "2001:db8::30", "2001:db8::3:1")])
def test_members_are_found_by_their_whole_address(ips):
    listed = [builders.member(ip) for ip in reversed(ips)]
    assert tuple(etcd_members.address(etcd_members.member_at(listed, ip)) for ip in ips) == ips
    assert etcd_members.member_at(listed[:2], ips[0]) is None


def test_several_matches_are_refused():
    with pytest.raises(HostError, match=r"etcd has 2 members at https://192.0.2.3:2380"):
        etcd_members.member_at([*members(), builders.member(OWN, name="stale")], OWN)


@pytest.mark.parametrize(("sick", "kept"), [([], True), ([OWN], True), ([THIRD], False)])
def test_quorum_without_a_member(sick, kept):
    listed = members(*sick)
    assert etcd_members.quorum_without(listed, [etcd_members.member_at(listed, OWN)]) is kept
