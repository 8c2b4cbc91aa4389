"""Getting large files to a host. The first that needs one gets it from the controller, and serves the others."""

import random
from collections.abc import Mapping, Sequence

from ...module_utils.shared import calls
from ..artifacts.bundling import label
from ..artifacts.catalog import Artifact
from . import lock_keeper, run_store
from .planned import PlannedAction

# For each so many hosts that need a file, one more hands it on.
_HOSTS_PER_SEED = 25
# Serving more would take the network from a live member of etcd.
_HOSTS_PER_MEMBER = 5


class DeliveryAction(PlannedAction):
    def send_all(self, files: Sequence[Artifact]) -> dict[Artifact, str]:
        sources = {}
        for count, file in enumerate(files, 1):
            self.activity = f"sending {file}, {count} of {len(files)}"
            sources[file] = self.send(file.path, file.sha256)
        return sources

    def deliver(self, files: Sequence[Artifact]) -> dict[Artifact, str]:
        """Where the host finds each."""
        demand = (self.store.get(run_store.LOCK) and self.store.get(run_store.DEMAND)) or {}
        shared, state = [file for file in files if label(file) in demand], self.plan.state
        is_member = state.has_member_service or (state.joined and self.plan.node.master)
        offered = [file for file in shared if not is_member or demand[label(file)] <= _HOSTS_PER_MEMBER]
        if relayed := self._seed(offered, demand) if shared else []:
            url = self._share(self._addresses(relayed))
            with self.store.turn("seeds"):
                self._announce(relayed, url)
        addresses = self._addresses(shared)
        return addresses | self.send_all([file for file in files if file not in addresses])

    def _seed(self, offered: Sequence[Artifact], demand: Mapping[str, int]) -> list[Artifact]:
        """Serve those that no host has yet. Return those that this one is to hand on."""
        self.activity = "waiting for the host that gets the files first"
        with self.store.turn("seeds"):
            seeds, relays = self.store.get(run_store.SEEDS) or {}, self.store.get(run_store.RELAYS) or {}
            if new := [file for file in offered if label(file) not in seeds]:
                self._announce(new, self._share(self.send_all(new)))
            counts = {file: relays.get(label(file), 1) for file in offered if seeds.get(label(file))}
            relayed = [file for file, count in counts.items() if count * _HOSTS_PER_SEED < demand[label(file)]]
            self.store.put(run_store.RELAYS, relays | {label(file): counts[file] + 1 for file in relayed})
        return relayed

    def _addresses(self, files: Sequence[Artifact]) -> dict[Artifact, str]:
        seeds = self.store.get(run_store.SEEDS) or {}
        return {file: f"{random.choice(seeds[label(file)])}/{file.sha256}" for file in files if seeds.get(label(file))}

    def _announce(self, files: Sequence[Artifact], url: str) -> None:
        seeds = self.store.get(run_store.SEEDS) or {}
        self.store.put(
            run_store.SEEDS, seeds | {label(file): [*seeds.get(label(file), ()), *[url] * bool(url)] for file in files}
        )

    def _share(self, sources: Mapping[Artifact, str]) -> str:
        files = [calls.Sent(name=str(file), source=source, sha256=file.sha256) for file, source in sources.items()]
        url = self.call(calls.SHARE, calls.Share(ip=self.plan.node.ip, files=files))
        if url and not self.store.get(run_store.IS_SHARING, self.host):
            self.store.put(run_store.IS_SHARING, True, self.host)
            # Or the new process would take this task's folder for its own.
            self.remove_remote_scratch()
            lock_keeper.while_locked(
                self.store,
                self.stored(run_store.LOCK)[0],
                lambda: self.call_alone(calls.KEEP_SHARING, True),
                lambda: self.call_alone(calls.KEEP_SHARING, False),
            )
        return url
