"""Random operations, each with a kill, a power cut or a partition at a random point, while a client writes.

SLIPWAY_SEQUENCES=1000 runs more than the usual ones. A seed always gives the same sequence.
"""

import os
import random
from copy import deepcopy

import pytest

from plugins.module_utils.shared.errors import HostError
from plugins.plugin_utils.planning.plan import Backup
from unit import builders
from unit.estate import Estate
from unit.faults.runs import Refused, Run
from unit.faults.world import CORRUPT, World, blank
from unit.operations.test_upgrading import artifacts

MASTERS, WORKERS = ("m1", "m2", "m3", "m4", "m5"), ("w1", "w2")
OTHER_PLAYBOOKS = ("site", "upgrade", "renew_certs", "defrag")


class Sequence:
    def __init__(self, seed):
        self.random, self.story = random.Random(seed), []
        self.world, self.snapshot, self.minor = World([*MASTERS, *WORKERS]), None, 32
        masters = MASTERS[: self.random.choice([1, 3, 3, 3, 5])]
        self.estate = Estate(masters, WORKERS[:1], artifacts=artifacts("1.32.3")).setting(confirm="kubernetes")

    def play(self, request, fault_at=None):
        """Whether it came to its end."""
        world, voters = self.world, 0
        try:
            run = Run(world, request, self.snapshot)
            is_exposed = False
            for count, step in enumerate(run.steps()):
                # Nothing can guard against a fault that comes after the gate.
                is_exposed, run.has_passed_gate = is_exposed and not run.has_passed_gate, False
                had, voters = voters, self.voters_with_quorum()
                assert voters or had < 3 or is_exposed or request.operation == "restore", f"{step} cost the quorum"
                world.write()
                if count == fault_at:
                    is_exposed = True
                    self.strike(step, run)
                    voters = self.voters_with_quorum()
        except (Refused, HostError) as error:
            self.story.append(f"{request.operation} stopped: {error}")
            return False
        finally:
            world.finish_restart()
        self.story.append(f"{request.operation} ended")
        return True

    def voters_with_quorum(self):
        stores = [self.world.machines[host].store for host in MASTERS if self.world.has_quorum(host)]
        return max((sum(store.members.values()) for store in stores), default=0)

    def strike(self, step, run):
        kind, host = self.random.choice(["kill", "off", "cut"]), self.random.choice([run.on, *self.estate.masters])
        self.story.append(f"{kind} {host} before {step}")
        if kind == "kill":
            raise HostError("killed")
        getattr(self.world, kind).add(host)

    def length_of(self, request):
        return sum(1 for _ in Run(deepcopy(self.world), request, self.snapshot).steps())

    def survive(self, request):
        self.story.append(f"--- {request.operation} on {request.masters}")
        has_ended = self.play(request, self.random.randrange(self.length_of(request)))
        # An operator who has not noticed the fault runs it again, and then something else.
        if not has_ended and self.random.random() < 0.5:
            has_ended = self.play(request)
        self.world.off.clear()
        self.world.cut.clear()
        if not has_ended and self.random.random() < 0.5:
            self.play(self.estate.but(operation=self.random.choice(OTHER_PLAYBOOKS)))
        assert has_ended or self.play(request)

    def check(self):
        world, estate = self.world, self.estate
        assert self.play(estate)
        plan = Run(world, estate).plan
        assert [list(map(str, host.all_changes)) for host in plan.hosts.values() if host.verb != "keep"] == []
        assert not any(plan.cluster_changes.values())
        [store] = {world.machines[host].store for host in estate.masters}
        assert store.members == dict.fromkeys(estate.masters, True)
        assert sorted(world.serving()) == sorted(estate.masters)
        assert sorted(store.nodes) == sorted([*estate.masters, *estate.workers])
        assert [name for name, node in store.nodes.items() if node.drained] == []
        assert len({world.machines[host].state.ca for host in store.nodes}) == 1
        world.write()
        assert all(world.acknowledged <= world.machines[host].writes for host in estate.masters)

    # The operations. Each returns the run that it asks for, or nothing if the cluster is too small or too large for it.

    def grow(self):
        estate = self.estate
        if spare := [host for host in (*MASTERS, *WORKERS) if host not in (*estate.masters, *estate.workers)]:
            new = self.random.sample(spare, min(2, len(spare)))
            masters, workers = (tuple(host for host in new if host in group) for group in (MASTERS, WORKERS))
            self.estate = estate.but(masters=masters + estate.masters, workers=estate.workers + workers)
            return self.estate
        return None

    def reconfigure(self):
        value = {"snapshot-count": 1000 + len(self.story)}
        of_etcd = {"kubeadm_patches": {"kind": "ClusterConfiguration", "etcd": {"local": {"extraArgs": value}}}}
        self.estate = self.estate.setting(**self.random.choice([{"api_server_args": {"v": len(self.story)}}, of_etcd]))
        return self.estate

    def lose_disks(self):
        count = (len(self.estate.masters) - 1) // 2
        kind = self.random.choice(["blank", CORRUPT, None])
        for host in self.random.sample(self.estate.masters, count):
            self.story.append(f"{host}'s disk: {kind}")
            if kind == "blank":
                self.world.machines[host] = blank(host)
            else:
                self.world.machines[host].store = kind
        return self.estate if count else None

    def upgrade(self):
        if self.minor == 34:
            return None
        self.minor += 1
        self.estate = self.estate.but(artifacts=artifacts(f"1.{self.minor}.3"))
        return self.estate.but(operation="upgrade").setting(upgrade_before_node="reboot.yml")

    def renew(self):
        return self.estate.but(operation="renew_certs")

    def defrag(self):
        return self.estate.but(operation="defrag")

    def remove(self):
        before = self.estate
        if len(before.masters) == 1:
            return None
        leaving = self.random.sample(before.masters, self.random.randrange(1, min(3, len(before.masters))))
        self.after = before.but(masters=tuple(host for host in before.masters if host not in leaving))
        return before.but(operation="remove_node").setting(remove=leaving)

    def restore(self):
        machine = self.world.machines[self.estate.masters[0]]
        self.snapshot = deepcopy(machine.store), machine.writes, machine.keys
        facts = {"settings": machine.state.record.fixed, "etcd": {"revision": 1, "version": "3.6.5"}}
        return self.estate.but(operation="restore", backup=Backup(facts, machine.state.ca, builders.NOW))

    def run(self, operations):
        self.survive(self.estate)
        self.check()
        choices = [self.grow, self.reconfigure, self.lose_disks, self.upgrade, self.renew, self.defrag]
        for operation in self.random.choices([*choices, self.remove, self.restore], k=operations):
            self.after = None
            if request := operation():
                self.survive(request)
                self.estate = self.after or self.estate
                self.check()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLIPWAY_SEQUENCES", "60"))))
def test_the_next_run_converges_and_no_acknowledged_write_is_lost(seed):
    sequence = Sequence(seed)
    try:
        sequence.run(4)
    finally:
        print(*sequence.story, sep="\n")
