"""What is asked, and what counts as an answer. tests/scenarios/test_balancer_faults.py asks a real kernel."""

import ipaddress

import pytest

from plugins.module_utils.network import neighbours, netlink
from unit import builders

MAC = bytes.fromhex("020000000001")


def packed(address):
    return ipaddress.ip_address(address).packed


def arp(operation, sender, target):
    return bytes.fromhex(f"0001 0800 06 04 000{operation}") + MAC + packed(sender) + bytes(6) + packed(target)


def icmpv6(kind, target, protocol=58):
    return bytes([0x60, 0, 0, 0, 0, 24, protocol, 255]) + bytes(32) + bytes([kind]) + bytes(7) + packed(target)


@pytest.mark.parametrize(
    ("packet", "address", "claims"),
    [
        (arp(2, "192.0.2.250", "192.0.2.1"), "192.0.2.250", True),
        (arp(2, "192.0.2.7", "192.0.2.250"), "192.0.2.250", False),
        # The other load balancer asks at the same time.
        (arp(1, "192.0.2.2", "192.0.2.250"), "192.0.2.250", False),
        (icmpv6(135, "2001:db8::250"), "2001:db8::250", False),
        (icmpv6(136, "2001:db8::250"), "2001:db8::250", True),
        (icmpv6(136, "2001:db8::7"), "2001:db8::250", False),
        (icmpv6(136, "2001:db8::250", protocol=17), "2001:db8::250", False),
        (b"\x60", "2001:db8::250", False),
    ],
)
def test_only_an_answer_for_the_address_counts(packet, address, claims):
    assert neighbours._claims(packet, packed(address)) is claims


@pytest.mark.parametrize(
    ("address", "asked_from"),
    [("192.0.2.250", "192.0.2.1"), ("2001:db8::250", "2001:db8::1"), ("198.51.100.1", ""), ("203.0.113.2", "")],
    ids=["IPv4", "IPv6", "behind a router", "on a tunnel"],
)
def test_it_asks_only_on_the_ethernet_segment_of_the_address(monkeypatch, address, asked_from):
    own = [builders.address("203.0.113.1", device="wg0"), *map(builders.address, ("192.0.2.1", "2001:db8::1"))]
    monkeypatch.setattr(netlink, "addresses", lambda: own)
    monkeypatch.setattr(netlink, "ethernet_addresses", lambda: {"eth0": MAC})
    monkeypatch.setattr(neighbours, "_ask", lambda target, source, macs: source.ip)
    assert neighbours.holder(address) == asked_from
