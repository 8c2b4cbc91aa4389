"""The commonest faults on which a kubelet exits, although each field has its type. It judges the rest itself."""

from collections.abc import Container, Iterable
from typing import Any

from ..base.problems import did_you_mean
from . import go_types

# With the kubelet's hard threshold for each, where it has one.
_SIGNALS = {
    "memory.available": "100Mi",
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "15%",
    "imagefs.inodesFree": "5%",
    **dict.fromkeys(
        ("containerfs.available", "containerfs.inodesFree", "pid.available", "allocatableMemory.available")
    ),
}
_KEYS = {
    **dict.fromkeys(("kubeReserved", "systemReserved"), ("cpu", "memory", "ephemeral-storage", "pid")),
    **dict.fromkeys(
        ("evictionHard", "evictionSoft", "evictionSoftGracePeriod", "evictionMinimumReclaim"), (*_SIGNALS,)
    ),
}
_CHOICES = {
    "cgroupDriver": ("systemd", "cgroupfs"),
    "cpuManagerPolicy": ("none", "static"),
    "hairpinMode": ("promiscuous-bridge", "hairpin-veth", "none"),
    "memoryManagerPolicy": ("None", "Static"),
    "topologyManagerPolicy": ("none", "best-effort", "restricted", "single-numa-node"),
    "topologyManagerScope": ("container", "pod"),
}


def complaints(config: dict[str, Any], flags: Container[str]) -> Iterable[str]:
    """A flag of the kubelet may give what the configuration lacks."""
    for field, allowed in _KEYS.items():
        for key in (key for key in config.get(field) or () if key not in allowed):
            yield f"{field} has the key {key}.{did_you_mean(key, allowed)} Choose from: {', '.join(allowed)}."
    for field, allowed in _CHOICES.items():
        if config.get(field) and config[field] not in allowed:
            yield f"{field} is {config[field]}. Choose from: {', '.join(allowed)}."
    for signal, threshold in (config.get("evictionSoft") or {}).items():
        has_grace = signal in (config.get("evictionSoftGracePeriod") or ()) or "eviction-soft-grace-period" in flags
        if not has_grace and threshold not in ("0%", "100%"):
            yield f"evictionSoft has {signal}, which needs a grace period. Give one in evictionSoftGracePeriod."
    low = config.get("imageGCLowThresholdPercent", 80)
    high = config.get("imageGCHighThresholdPercent", 85)
    if not (0 <= low < high <= 100 or "image-gc-low-threshold" in flags or "image-gc-high-threshold" in flags):
        yield f"imageGCLowThresholdPercent is {low}, and imageGCHighThresholdPercent {high}. Keep low < high <= 100."
    whole, critical = (config.get(f"shutdownGracePeriod{part}") or "0s" for part in ("", "CriticalPods"))
    if go_types.seconds(critical) > go_types.seconds(whole):
        yield f"shutdownGracePeriodCriticalPods is {critical}, of a shutdownGracePeriod of {whole}. Give it less."
    if config.get("serializeImagePulls") and (config.get("maxParallelImagePulls") or 1) > 1:
        yield "maxParallelImagePulls is over 1, and serializeImagePulls is true. Remove the latter."
    if config.get("containerLogMaxFiles", 5) < 2:
        yield "containerLogMaxFiles is below 2. Give 2 or more."
    for name in ("kube", "system"):
        is_enforced = f"{name}-reserved" in (config.get("enforceNodeAllocatable") or ())
        if is_enforced and not (config.get(f"{name}ReservedCgroup") or f"{name}-reserved-cgroup" in flags):
            yield f"enforceNodeAllocatable has {name}-reserved. Name its cgroup in {name}ReservedCgroup."
    reserves_cpu = any("cpu" in (config.get(field) or ()) for field in ("kubeReserved", "systemReserved"))
    reserves_cpu |= any(flag in flags for flag in ("kube-reserved", "system-reserved", "reserved-cpus"))
    if config.get("cpuManagerPolicy") == "static" and not (reserves_cpu or config.get("reservedSystemCPUs")):
        yield "cpuManagerPolicy static needs a CPU to be reserved. Give one in slipway_reserved."


def lost_thresholds(config: dict[str, Any]) -> dict[str, str]:
    """The kubelet drops all its own hard thresholds as soon as it is given one."""
    given = config.get("evictionHard")
    if not given or "mergeDefaultEvictionSettings" in config:
        return {}
    return {signal: default for signal, default in _SIGNALS.items() if default and signal not in given}
