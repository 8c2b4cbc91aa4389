"""Which other machine on the segment has an address. It asks on the wire, as the kernel's cache may be stale."""

import errno
import ipaddress
import socket
import struct
import time

from ..shared.state import Address
from . import netlink

_ARP = 0x0806
_IPV6 = 0x86DD
# Ethernet, IPv4, their lengths, and the operation.
_REQUEST = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 1)
_REPLY = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 2)
_SOLICITATION = 135
_ADVERTISEMENT = 136
_SOLICITED_NODES = ipaddress.ip_address("ff02::1:ff00:0").packed[:13]
_TRIES = 3
_WAIT = 0.5


def _arp_requests(target: bytes, ip: bytes, mac: bytes) -> list[bytes]:
    """A host with no route back answers only the sender 0.0.0.0, which some switches drop as forged."""
    return [_REQUEST + mac + sender + bytes(6) + target for sender in (ip, bytes(4))]


def _solicitation(target: bytes, ip: bytes, mac: bytes) -> bytes:
    """The solicitation has a real sender: one from :: would make a host that is just taking the target give it up."""
    ends = ip + _SOLICITED_NODES + target[13:]
    body = bytes(4) + target + b"\1\1" + mac
    size = 4 + len(body)
    summed = ends + struct.pack("!HHBx", size, socket.IPPROTO_ICMPV6, _SOLICITATION) + body
    checksum = -int.from_bytes(summed, "big") % 0xFFFF
    header = struct.pack("!IHBB", 6 << 28, size, socket.IPPROTO_ICMPV6, 255) + ends
    return header + struct.pack("!BxH", _SOLICITATION, checksum) + body


def _claims(packet: bytes, target: bytes) -> bool:
    if len(target) == 4:
        return packet[:8] == _REPLY and packet[14:18] == target
    return packet[48:64] == target and (packet[6], packet[40]) == (socket.IPPROTO_ICMPV6, _ADVERTISEMENT)


def _ask(target: bytes, own: Address, macs: dict[str, bytes]) -> str:
    ip = ipaddress.ip_address(own.ip).packed
    mac = macs[own.device]
    if len(target) == 4:
        protocol = _ARP
        everyone = b"\xff" * 6
        questions = _arp_requests(target, ip, mac)
    else:
        protocol = _IPV6
        everyone = b"\x33\x33\xff" + target[13:]
        questions = [_solicitation(target, ip, mac)]
    # A packet socket is below this host's own firewall.
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as sock:
        sock.bind((own.device, protocol))
        for _ in range(_TRIES):
            for question in questions:
                sock.sendto(question, (own.device, protocol, 0, 0, everyone))
            deadline = time.monotonic() + _WAIT
            while (left := deadline - time.monotonic()) > 0:
                sock.settimeout(left)
                try:
                    packet, (*_, sender) = sock.recvfrom(128)
                except socket.timeout:
                    break
                # Another of this host's interfaces may be on the segment too.
                if _claims(packet, target) and sender not in macs.values():
                    return str(sender.hex(":"))
    return ""


def holder(address: str) -> str:
    """The MAC of another machine that now answers ARP or neighbour discovery for `address`, or "". Needs root."""
    target = ipaddress.ip_address(address)
    macs = netlink.ethernet_addresses()
    near = (
        own
        for own in netlink.addresses()
        if own.device in macs
        and ipaddress.ip_address(own.ip) != target
        and target in ipaddress.ip_network(f"{own.ip}/{own.prefix}", strict=False)
    )
    own = next(near, None)
    try:
        return _ask(target.packed, own, macs) if own else ""
    except OSError as error:
        # Nobody answers on a link that is down.
        if error.errno in (errno.ENETDOWN, errno.ENOBUFS):
            return ""
        raise
