"""Openings in firewalld and ufw. The firewall itself stays on."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..host import disk, systemd
from ..host.ledger import Host
from ..host.process import attempt, run, which
from ..shared.errors import HostError

# ufw's commands know few IP protocols. Rules for the others go in this file, which it loads first.
_UFW_RULES = "/etc/ufw/before.rules"
_UFW_PROTOCOL = "ufw-before-input -p {} -m comment --comment slipway -j ACCEPT"


def kind() -> str | None:
    if which("firewall-cmd") and systemd.is_active("firewalld.service"):
        return "firewalld"
    if which("ufw") and re.search(r"^ENABLED=yes", disk.read("/etc/ufw/ufw.conf") or "", re.MULTILINE):
        return "ufw"
    return None


def openings(firewall: str | None) -> list[str]:
    """What is open, in the plan's words: `6443/tcp`, `30000-32767/udp`, `from 10.244.0.0/16`, `to 10.244.0.0/16`.

    A bare number is an IP protocol. ufw lets VRRP in by its multicast address: `group 224.0.0.18`.
    firewalld has one list for each zone, so there a port reads `6443/tcp in public`.
    """
    if firewall == "ufw":
        added = run("ufw", "show", "added")
        ports = [port.replace(":", "-") for port in re.findall(r"^ufw allow ([\d:]+/\w+)", added, re.MULTILINE)]
        sources = set(re.findall(r"^ufw allow (from \S+)(?: comment|$)", added, re.MULTILINE))
        routed = re.findall(r"^ufw route allow ((?:from|to) \S+)(?: comment|$)", added, re.MULTILINE)
        groups = [f"group {ip}" for ip in re.findall(r"^ufw allow to (\S+)(?: comment|$)", added, re.MULTILINE)]
        protocols = re.findall(rf"^-A {_UFW_PROTOCOL.format('([0-9]+)')}$", disk.read(_UFW_RULES) or "", re.MULTILINE)
        return ports + groups + protocols + [rule for rule in routed if rule.startswith("to ") or rule in sources]
    if firewall == "firewalld":
        return sorted(_firewalld_openings() & _firewalld_openings("--permanent"))
    return []


def zones() -> dict[str, str]:
    """firewalld's zone for each interface that has one, and under "" the default zone."""
    by_interface = {"": run("firewall-cmd", "--get-default-zone").strip()}
    for zone, fields in _firewalld_zones().items():
        by_interface.update(dict.fromkeys(fields.get("interfaces", []), zone))
    return by_interface


def has_unsaved_rules() -> bool:
    """Whether reloading firewalld would lose something."""

    def rules(*options: str) -> dict[str, dict[str, list[str]]]:
        return {
            zone: {name: sorted(values) for name, values in fields.items() if name != "interfaces"}
            for zone, fields in _firewalld_zones(*options).items()
        }

    return rules() != rules("--permanent")


def open_up(host: Host, firewall: str, wanted: Sequence[str]) -> None:
    for opening in wanted:
        host.ledger.setdefault("firewall", {})[opening] = firewall
        host.save()
        for command in _commands(firewall, opening, adding=True):
            run(*command)
        _keep_ufw_protocol(firewall, opening, adding=True)
        host.did("open", opening)


def close(firewall: str, opening: str) -> None:
    for command in _commands(firewall, opening, adding=False):
        attempt(*command)
    _keep_ufw_protocol(firewall, opening, adding=False)


def with_ufw_protocol(rules: str, protocol: str, *, adding: bool) -> str:
    line = f"-A {_UFW_PROTOCOL.format(protocol)}\n"
    others = rules.replace(line, "")
    if not adding:
        return others
    end = re.search(r"^\*filter\b.*?^(COMMIT)", others, re.MULTILINE | re.DOTALL)
    if not end:
        raise HostError(f"{_UFW_RULES} has no filter table. Restore it from ufw's package.")
    return others[: end.start(1)] + line + others[end.start(1) :]


def _keep_ufw_protocol(firewall: str, opening: str, *, adding: bool) -> None:
    if firewall == "ufw" and opening.isdecimal() and (rules := disk.read(_UFW_RULES)) is not None:
        disk.write(_UFW_RULES, with_ufw_protocol(rules, opening, adding=adding), disk.mode_of(_UFW_RULES))


def _commands(firewall: str, opening: str, *, adding: bool) -> list[tuple[str, ...]]:
    parts = opening.split()
    if firewall == "ufw":
        verb = ("allow",) if adding else ("delete", "allow")
        comment = ("comment", "slipway") if adding else ()
        if opening.isdecimal():
            return [("iptables", "--wait", "-I" if adding else "-D", *_UFW_PROTOCOL.format(opening).split())]
        if parts[0] == "from":
            return [("ufw", *verb, *parts, *comment), ("ufw", "route", *verb, *parts, *comment)]
        if parts[0] == "group":
            return [("ufw", *verb, "to", parts[1], *comment)]
        if parts[0] == "to":
            return [("ufw", "route", *verb, *parts, *comment)]
        return [("ufw", *verb, opening.replace("-", ":"), *comment)]
    if parts[0] == "to":
        return [*_policy_commands(parts[1], adding=adding), ("firewall-cmd", "--reload")]
    action = "add" if adding else "remove"
    if parts[0] == "from":
        change = ("firewall-cmd", "--zone=trusted", f"--{action}-source={parts[1]}")
    else:
        noun = "port" if "/" in parts[0] else "protocol"
        change = ("firewall-cmd", f"--zone={parts[2]}", f"--{action}-{noun}={parts[0]}")
    return [change, (*change, "--permanent")]


def _policy_commands(destination: str, *, adding: bool) -> list[tuple[str, ...]]:
    """Zones cannot allow forwarding by destination. Policies can, but are made only in the permanent configuration."""
    family = "ipv6" if ":" in destination else "ipv4"
    name = f"slipway-{family}"
    permanent = ("firewall-cmd", "--permanent")
    exists = name in run(*permanent, "--get-policies").split()
    commands: list[tuple[str, ...]] = [(*permanent, f"--delete-policy={name}")] if exists else []
    if adding:
        rule = f'rule family="{family}" destination address="{destination}" accept'
        changes = ("--add-ingress-zone=ANY", "--add-egress-zone=ANY", f"--add-rich-rule={rule}")
        commands.append((*permanent, f"--new-policy={name}"))
        commands += [(*permanent, f"--policy={name}", change) for change in changes]
    return commands


def _firewalld_openings(*options: str) -> set[str]:
    listed = _firewalld_zones(*options)
    ports = {
        f"{port} in {zone}"
        for zone, fields in listed.items()
        for port in (*fields.get("ports", []), *fields.get("protocols", []))
    }
    policies = run("firewall-cmd", "--list-all-policies", *options)
    forwarded = {f"to {target}" for target in re.findall(r'destination address="(\S+)" accept', policies)}
    return ports | forwarded | {f"from {source}" for source in listed.get("trusted", {}).get("sources", [])}


def _firewalld_zones(*options: str) -> dict[str, dict[str, list[str]]]:
    listed: dict[str, dict[str, list[str]]] = {}
    fields: dict[str, list[str]] = {}
    for line in filter(str.strip, run("firewall-cmd", "--list-all-zones", *options).splitlines()):
        if line[0].isspace():
            name, _, values = line.strip().partition(":")
            fields[name] = values.split()
        else:
            fields = listed.setdefault(line.split()[0], {})
    return listed
