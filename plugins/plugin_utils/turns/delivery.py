"""Getting large files to a host. The first that needs one gets it from the controller, and serves the others."""

import math
import random
from collections.abc import Mapping, Sequence

from ...module_utils.network import sharing
from ...module_utils.shared import calls
from ..artifacts.bundle import label
from ..artifacts.catalog import Artifact
from ..tasks import lock_keeper
from ..tasks.run_store import Key
from ..tasks.task import Task

# For each so many hosts that need a file, one more hands it on.
_HOSTS_PER_SEED = 25
# Each costs the controller a process until the run ends, and only as many hosts fetch at a time as Ansible has forks.
_MOST_SEEDS = 8
# Serving more would take the network from a live member of etcd.
_HOSTS_PER_MEMBER = 5

# By file: how many hosts need it, if several do; the addresses at which hosts serve it; how many are to.
DEMAND = Key[dict[str, int]]("demand")
_SEEDS = Key[dict[str, list[str]]]("seeds")
_RELAYS = Key[dict[str, int]]("relays")
_IS_SHARING = Key[bool]("sharing")


def send_all(task: Task, files: Sequence[Artifact]) -> dict[Artifact, str]:
    sources = {}
    for count, file in enumerate(files, 1):
        task.activity = f"sending {file}, {count} of {len(files)}"
        sources[file] = task.send(file.path, file.sha256)
    return sources


def deliver(task: Task, files: Sequence[Artifact]) -> dict[Artifact, str]:
    """Return where the host finds each file."""
    demand = task.store.get(DEMAND) or {}
    # A host serves files for as long as the run holds the lock.
    shared = [file for file in files if label(file) in demand and task.store.has(lock_keeper.LOCK)]
    is_member = task.plan.state.has_member_service or (task.plan.state.joined and task.plan.node.master)
    offered = [file for file in shared if not is_member or demand[label(file)] <= _HOSTS_PER_MEMBER]
    sent, relayed = _seed(task, offered, demand) if shared else ({}, [])
    if relayed:
        url = _share(task, _addresses(task, relayed))
        with task.store.exclusive("seeds"):
            _announce(task, relayed, url)
    sources = _addresses(task, shared) | sent
    return sources | send_all(task, [file for file in files if file not in sources])


def _seed(
    task: Task, offered: Sequence[Artifact], demand: Mapping[str, int]
) -> tuple[dict[Artifact, str], list[Artifact]]:
    """Serve the files that no host has yet. Return their paths on this host, and the files that it is to hand on."""
    task.activity = "waiting for the host that gets the files first"
    with task.store.exclusive("seeds"):
        seeds = task.store.get(_SEEDS) or {}
        relays = task.store.get(_RELAYS) or {}
        sent = send_all(task, [file for file in offered if label(file) not in seeds])
        if sent:
            _announce(task, list(sent), _share(task, sent))
        counts = {file: relays.get(label(file), 1) for file in offered if seeds.get(label(file))}
        relayed = [file for file, count in counts.items() if count < _seeds_for(demand[label(file)])]
        task.store.put(_RELAYS, relays | {label(file): counts[file] + 1 for file in relayed})
    return sent, relayed


def _seeds_for(hosts: int) -> int:
    return min(math.ceil(hosts / _HOSTS_PER_SEED), _MOST_SEEDS)


def _addresses(task: Task, files: Sequence[Artifact]) -> dict[Artifact, str]:
    seeds = task.store.get(_SEEDS) or {}
    return {file: f"{random.choice(seeds[label(file)])}/{file.sha256}" for file in files if seeds.get(label(file))}


def _announce(task: Task, files: Sequence[Artifact], url: str) -> None:
    """With no address, the host could not serve them, and no other is asked to."""
    seeds = task.store.get(_SEEDS) or {}
    for file in files:
        urls = seeds.setdefault(label(file), [])
        if url:
            urls.append(url)
    task.store.put(_SEEDS, seeds)


def _share(task: Task, sources: Mapping[Artifact, str]) -> str:
    files = [calls.Sent(name=str(file), source=source, sha256=file.sha256) for file, source in sources.items()]
    url = task.call(sharing.share, calls.Share(ip=task.plan.node.ip, files=files))
    if url and not task.store.has(_IS_SHARING, task.host):
        task.store.put(_IS_SHARING, True, task.host)
        lock_keeper.while_locked(
            task.store,
            task.stored(lock_keeper.LOCK)[0],
            lambda: task.call_alone(sharing.keep_sharing, True),
            lambda: task.call_alone(sharing.keep_sharing, False),
        )
    return url
