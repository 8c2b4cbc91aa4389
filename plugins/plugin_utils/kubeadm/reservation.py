"""What slipway_reserved keeps from the pods of one host."""

import math
from collections.abc import Iterable

from ...module_utils.shared.state import HostState
from ..settings import node_kinds
from ..settings.table import Settings

# Up to so many cores or GiB, this share of each. They are the tiers that GKE documents.
_OF_CORES = ((1, 0.06), (2, 0.01), (4, 0.005), (math.inf, 0.0025))
_OF_MEMORY = ((4, 0.25), (8, 0.2), (16, 0.1), (128, 0.06), (math.inf, 0.02))


def _share(size: int, tiers: tuple[tuple[float, float], ...]) -> float:
    starts = (0, *(end for end, _ in tiers))
    return sum(max(0, min(size, end) - start) * share for start, (end, share) in zip(starts, tiers, strict=False))


def amounts(settings: Settings, state: HostState) -> dict[str, str]:
    if not isinstance(settings.reserved, str):
        return settings.reserved or {}
    # In whole GiB, or each new kernel would change it a little and restart the kubelet.
    memory = _share(math.ceil(state.memory_mb / 1024), _OF_MEMORY)
    return {"cpu": f"{round(_share(state.cpus, _OF_CORES) * 1000)}m", "memory": f"{round(memory * 1024)}Mi"}


def complaints(settings: Settings, state: HostState) -> Iterable[str]:
    given = amounts(settings, state)
    if node_kinds.cores(given.get("cpu", "0")) >= state.cpus:
        yield f"slipway_reserved takes {given['cpu']} of its {state.cpus} CPUs. Leave some for pods, as with 500m."
    if node_kinds.size_in_bytes(given.get("memory", "0")) >= state.memory_mb << 20:
        yield f"slipway_reserved takes {given['memory']} of its {state.memory_mb} MiB of memory. Leave some for pods."
