"""sealos's ranges of hosts, `192.0.2.2-192.0.2.9`, which Ansible takes for the name of one host."""

import ipaddress
import re
from collections.abc import Iterable

from ..base.problems import Refusal

MAX_HOSTS = 5000
_RANGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,3}){3})-([0-9.]+)")


def is_range(name: str) -> bool:
    return bool(_RANGE.fullmatch(name))


def members(name: str) -> list[str]:
    if not is_range(name):
        return [name]
    start, end = name.split("-")
    try:
        # The end may be the last byte alone.
        first = ipaddress.IPv4Address(start)
        last = ipaddress.IPv4Address(end if "." in end else f"{start.rpartition('.')[0]}.{end}")
    except ValueError:
        raise Refusal(f"The inventory's {name} is not a range such as 192.0.2.2-192.0.2.9. Correct it.") from None
    if last < first:
        raise Refusal(f"The inventory's range {name} runs backwards. Write {last}-{first}.")
    check_count(int(last) - int(first) + 1)
    return [str(first + step) for step in range(int(last) - int(first) + 1)]


def expanded(names: Iterable[str]) -> tuple[str, ...]:
    hosts: dict[str, None] = {}
    for name in names:
        hosts.update(dict.fromkeys(members(name)))
        if is_range(name):
            check_count(len(hosts))
    return tuple(hosts)


def check_count(count: int) -> None:
    if count > MAX_HOSTS:
        raise Refusal(
            f"Nothing was changed. The inventory gives the cluster {count:,} hosts or more, and the limit is"
            f" {MAX_HOSTS:,}, as in Kubernetes. Check its ranges, or split it into several clusters."
        )
