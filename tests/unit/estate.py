"""An inventory with its hosts, in memory. `applied` carries a plan out on them, change by change."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby

from plugins.module_utils.host import credentials
from plugins.module_utils.shared import convergence, etcd_members, layout, node_marks, package_names
from plugins.module_utils.shared.state import Record, Unit
from plugins.plugin_utils import operations
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.node import registry as embedded
from plugins.plugin_utils.node import software, system
from plugins.plugin_utils.pki import authorities, certificates
from plugins.plugin_utils.planning import cluster_wide, etcd_hosts, fixed_settings, module_requests
from plugins.plugin_utils.planning.plan import Inputs
from plugins.plugin_utils.planning.turn import trimmed
from plugins.plugin_utils.turns import gate
from plugins.plugin_utils.turns.departure import Departure

from . import builders

MASTERS, WORKERS = ("m1", "m2", "m3"), ("w1", "w2")
CONTROL_PLANE = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
IPS = {"m1": "192.0.2.11", "m2": "192.0.2.12", "m3": "192.0.2.13", "w1": "192.0.2.21", "w2": "192.0.2.22"}
# Short names for turns, by the start of their titles.
TURNS = {
    "Set up the load balancers": "load_balancers",
    "Prepare the": "preparing",
    "Admit new": "admitting",
    "Open the way": "opening",
    "Run the balancers": "opening",
    "Add ": "fetching",
    "Run etcd on its": "etcd_hosts",
    "Renew on the dedicated etcd hosts": "etcd_hosts",
    "Upgrade etcd": "etcd_hosts",
    "Initialise": "founder",
    "Join a new cluster's first": "early_workers",
    "Replace certificates": "expired_masters",
    "Merge encryption keys": "merging_keys",
    "Repair unhealthy": "ailing_masters",
    "Give the workers' kubelets": "early_kubelets",
    "Reconfigure masters ahead": "early_masters",
    "Turn encryption": "encrypting",
    "Store the configuration that": "early_storer",
    "Join masters": "joining_masters",
    "Reconfigure masters": "changing_masters",
    "Renew on the masters": "changing_masters",
    "Store the configuration": "storer",
    "Join workers": "joining_workers",
    "Reconfigure workers": "changing_workers",
    "Renew on the workers": "changing_workers",
    "Take away the former": "settling",
    "Defragment": "defragmenting",
    "Drain": "draining",
    "Take the masters that leave": "staying",
    "Stop the API servers": "leaving_masters",
    "Reset the reachable": "leaving",
    "Clean the hosts": "leaving",
    "Back up": "backing_up",
    "Upgrade the control planes": "control_planes",
    "Upgrade the masters": "masters_in_turn",
    "Maintain the masters": "masters_in_turn",
    "Upgrade the canaries": "canaries",
    "Upgrade the workers": "workers_in_turn",
    "Maintain the workers": "workers_in_turn",
}
_PLAYS = ("preparing", "etcd_hosts", "founder", "early_workers", "ailing_masters", "joining_masters")
_PLAYS += ("changing_masters", "joining_workers", "changing_workers")


def name_of(turn):
    return next((name for start, name in TURNS.items() if turn.title.startswith(start)), turn.title)


def order(plan):
    """The hosts of each kind of turn, in the plan's order."""
    hosts = defaultdict(list)
    for turn in trimmed(plan.turns):
        hosts[name_of(turn)] = list(dict.fromkeys([*hosts[name_of(turn)], *turn.takers]))
    return hosts


def shares(plan, name):
    """By host, what changes in the first turn of this kind."""
    turns = [turn for turn in plan.turns if name_of(turn) == name]
    return {host: own for turn in reversed(turns) for host, own in turn.plans.items()}


def gated(plan):
    """The kind and the host of each turn that passes the gate."""
    return [(name_of(turn), *turn.hosts) for turn in plan.turns if turn.steps[0].run is gate.wait_for_the_others]


def arguments(plan, step_title):
    """What the planner has bound to each step whose title starts so."""
    return [step.run.args for turn in plan.turns for step in turn.steps if step.title.startswith(step_title)]


def departure_of(plan):
    given = (argument for turn in plan.turns for step in turn.steps for argument in getattr(step.run, "args", ()))
    return next((each for each in given if isinstance(each, Departure)), Departure())


def kinds(plan):
    """The kinds of turns in their order, each once for as long as it lasts."""
    return [name for name, _ in groupby(map(name_of, trimmed(plan.turns)))]


def last_lines(plan):
    return tuple(plan.conclusion.args[0])


def restarts_of(plan, host):
    return [name for turn in plan.turns if host in turn.plans for name in turn.plans[host].restarts]


@dataclass(frozen=True)
class Estate:
    masters: tuple = MASTERS
    workers: tuple = WORKERS
    states: dict = field(default_factory=lambda: {host: builders.host(ip) for host, ip in IPS.items()})
    common: dict = field(default_factory=lambda: builders.variables(**builders.QUICK))
    own: dict = field(default_factory=dict)
    ssh_targets: dict = field(default_factory=dict)
    unreachable: tuple = ()
    limit: tuple | None = None
    artifacts: object = field(default_factory=builders.artifacts)
    now: datetime = builders.NOW
    # The CAs with their keys, once there is a cluster.
    shared: dict = field(default_factory=dict)
    # What this run would give a new embedded registry.
    password: str = "first-password"
    operation: str = "site"
    backup: object = None
    etcd: tuple = ()
    # The artifacts of the releases that an upgrade passes through.
    ways: tuple = ()

    def but(self, **fields):
        return replace(self, **fields)

    def setting(self, host=None, /, **given):
        if host is None:
            return self.but(common=self.common | builders.variables(**given))
        return self.but(own=self.own | {host: self.own.get(host, {}) | builders.variables(**given)})

    def having(self, host, state=None, /, **fields):
        return self.but(states=self.states | {host: replace(state or self.states[host], **fields)})

    def with_live(self, **fields):
        """Change what every master reports of the cluster."""
        states = {
            host: replace(state, cluster=state.cluster and replace(state.cluster, **fields))
            for host, state in self.states.items()
        }
        return self.but(states=states)

    @property
    def live(self):
        return next((state.cluster for state in self.states.values() if state.cluster), None)

    def spec(self):
        return builders.spec(
            groups={"masters": self.masters, "nodes": self.workers, "etcd": self.etcd},
            given={host: self.common | self.own.get(host, {}) for host in (*self.masters, *self.workers, *self.etcd)},
            ssh_targets=self.ssh_targets,
            in_play=self.limit,
        )

    def inputs(self):
        spec = self.spec()
        asked = [host for host in spec.roster.all_hosts if host in spec.in_play or host in spec.roster.control_plane]
        states = {host: self.states[host] for host in asked if host not in self.unreachable}
        unreachable = dict.fromkeys(self.unreachable, "timed out")
        gathered = (list(self.ways), []) if self.ways else None
        return Inputs(
            spec, states, unreachable, self.artifacts, self.now, self.password, self.backup, gathered=gathered
        )

    def observed(self):
        return self.inputs().observed.as_recorded()

    def attempt(self):
        return operations.named(self.operation).plan(self.inputs())

    def plan(self):
        made = self.attempt()
        assert problems.sentences(made.findings, fatal=True) == []
        return made

    def problems(self):
        return problems.sentences(self.attempt().findings, fatal=True)

    def problem(self):
        found = self.problems()
        assert len(found) == 1, found
        return found[0]

    def warnings(self):
        return problems.sentences(self.plan().findings, fatal=False)

    def restarts(self):
        made = self.plan()
        return {host: sorted(set(own)) for host in made.hosts if (own := restarts_of(made, host))}

    def order(self):
        return order(self.plan())

    def plays(self):
        """The turns in which hosts join or change."""
        return {name: hosts for name, hosts in self.order().items() if name in _PLAYS}

    def changes(self, host):
        return self.plan().host_changes[host]

    def written(self, host):
        return {change.subject: change.after for change in self.changes(host) if change.verb == "write"}

    def context(self, host):
        made = self.plan()
        settings = self.spec().with_settings(**made.cluster.completed).settings[host]
        return builders.context(settings=settings, node=made.nodes[host], state=self.states[host], cluster=made.cluster)

    def files(self, host):
        """The files of the host's services by path, the secret ones too."""
        return _service_files(self.context(host))

    def applied(self):
        made, spec = self.plan(), self.spec()
        spec = spec.with_settings(**made.cluster.completed)
        shared = {layout.ENCRYPTION: "key"} | self.shared | authorities.complete(self.shared, spec.common, self.now)
        contexts = {
            host: builders.context(
                settings=spec.settings[host], node=node, state=self.states[host], cluster=made.cluster
            )
            for host, node in made.nodes.items()
        }
        states = self.states | {host: _host_after(contexts[host], made, shared, self.now) for host in made.hosts}
        if any(own.changes.get("ca") for turn in made.turns for own in turn.plans.values()):
            holder, contents = states[made.cluster.ca_holder], {name: shared[name] for name in etcd_hosts.CA_FILES}
            states[made.cluster.ca_holder] = replace(
                holder,
                credentials=holder.credentials | view_of(contents),
                authorities=holder.authorities | {name: convergence.digest(text) for name, text in contents.items()},
            )
        live = _cluster_after(self.live, made, contexts[made.cluster.leader])
        for host, state in states.items():
            if state.joined and state.record.master:
                member = {"version": "3.6.5", "leads": host == made.cluster.leader, "has_leader": True}
                states[host] = replace(state, cluster=live, etcd=member | state.etcd)
            if state.member:
                states[host] = replace(states[host], etcd={"has_leader": True, "members": live.members})
        return self.but(states=states, shared=shared)


def wiped(estate, *hosts):
    return estate.but(states=estate.states | {host: builders.host(estate.states[host].addresses[0]) for host in hosts})


def view_of(contents):
    """What a host reports of these files below /etc/kubernetes."""
    view = {}
    for name, content in contents.items():
        if name.endswith(".crt"):
            view[name[:-4]] = {"certificate": content, "has_key": f"{name[:-4]}.key" in contents}
        elif name.endswith(".conf"):
            config = credentials.parse_kubeconfig(content)
            view[name] = {part: config[part] for part in ("certificate", "server", "ca")} | {"has_key": True}
    return view


def _service_files(context):
    services = filter(None, (make(context) for make in software.SERVICES.values()))
    return {file.path: file for service in services for file in service.files}


def _host_after(context, made, shared, now):
    """Each turn is planned from the host as it was observed, so `context` stays."""
    state, host = context.state, context.node.host
    for own in (turn.plans[host] for turn in made.turns if host in turn.plans):
        if "member" in own.changes:
            state = _with_member(replace(context, state=state), own, shared, now)
            continue
        state = with_changes(context, own, own.all_changes, state)
        if own.changes.get("node"):
            state = with_credentials(state, context, own, shared, now)
    if context.node.master and context.cluster.etcd_hosts:
        state = replace(state, etcd_endpoints=list(map(etcd_members.client_url, context.cluster.etcd_hosts)))
    return state


def _with_member(context, part, shared, now):
    is_of_service = {"write", "add image", "unpack", "enable", "start", "restart", "install"}
    state = with_changes(context, part, (change for change in part.all_changes if change.verb in is_of_service))
    contents = certificates.issue(part.work.leaves, shared, context.settings, now)
    contents[layout.ETCD_CA] = shared[layout.ETCD_CA]
    return replace(
        state,
        member=Record(**module_requests.member_record(context) | {"joined": True}),
        credentials=view_of(contents) | {k: v for k, v in state.credentials.items() if f"{k}.crt" not in contents},
        authorities=state.authorities | {layout.ETCD_CA: convergence.digest(shared[layout.ETCD_CA])},
        traces=[*dict.fromkeys([*state.traces, layout.ETCD_DIR])],
        etcd={"has_leader": True},
    )


def with_changes(context, host_plan, changes, state=None):
    state, node = state or context.state, context.node
    files, programs, sysctls, units = dict(state.files), dict(state.binaries), dict(state.sysctls), dict(state.units)
    modules, images, roots, openings = (
        [*state.modules],
        [*state.images.get(context.settings.runtime, ())],
        [*state.roots],
        [*state.openings],
    )
    components, record, swap_steps = dict(state.components), state.record, [*state.swap_steps]
    tools = dict(state.tools)
    served, of_services = dict(state.registry_images), _service_files(context)
    for change in changes:
        match change.verb, change.subject:
            case step if step in swap_steps:
                swap_steps.remove(step)
            case "write", path:
                if change.after is not None:
                    files[path] = {"sha256": convergence.digest(change.after), "mode": 0o644, "content": change.after}
                elif secret := of_services.get(path):
                    files[path] = {"sha256": convergence.digest(secret.content), "mode": secret.mode, "content": None}
            case "remove", path:
                del files[path]
            case "load", name:
                modules.append(name)
            case "set", key:
                sysctls[key] = system.wanted(context).sysctls[key]
            case "open", opening:
                openings.append(opening)
            case "install package", name:
                for tool in package_names.PACKAGES:
                    if package_names.packages_for([tool], state.package_manager) == [name]:
                        tools[tool] = f"/usr/sbin/{tool}"
            case "install", program:
                programs.update([program.split()])
            case "add image", reference:
                images.append(reference)
            case "unpack", reference:
                roots.append(software.missing_roots(context)[reference])
            case "serve", reference:
                served[reference] = sorted(each.sha256 for each in embedded.served_images(context)[reference])
            case "enable", unit:
                units[unit] = replace(units.get(unit, Unit()), exists=True, enabled=True)
            case "start" | "restart" | "reload", unit if unit.endswith((".service", ".timer")):
                units[unit] = replace(units[unit], active=True, owed=None)
            case "start" | "restart", name:
                components[name] = {"inputs": host_plan.work.inputs[name], "edits": {}}
                if name == "kubelet":
                    units[layout.KUBELET_UNIT] = replace(units[layout.KUBELET_UNIT], active=True, owed=None)
            case "init" | "join", _:
                fixed = fixed_settings.of(context.settings, context.cluster.artifacts)
                founder = change.verb == "init"
                record = builders.record(name=node.name, ips=node.ips, master=node.master, founder=founder, fixed=fixed)
                units[layout.KUBELET_UNIT] = replace(units[layout.KUBELET_UNIT], active=True)
            case _:
                raise AssertionError(f"The estate does not know how to {change}.")
    return replace(
        state,
        files=files,
        tools=tools,
        owned=sorted(files),
        binaries=programs,
        kubeadm_images=context.kubeadm_images,
        sysctls=sysctls,
        units=units,
        modules=modules,
        images={context.settings.runtime: images},
        registry_images=served,
        registry_password=context.cluster.registry_password if layout.REGISTRY_PASSWORD in files else None,
        roots=roots,
        openings=openings,
        swap_steps=swap_steps,
        components=components,
        record=record,
    )


def with_credentials(state, context, host_plan, shared, now):
    node = context.node
    written = module_requests.issue(context, host_plan, shared, now).files
    contents = {file.path.removeprefix(f"{layout.KUBERNETES_DIR}/"): file.content for file in written}
    from_kubeadm = {"pki/ca": {"certificate": shared["pki/ca.crt"], "has_key": node.master}}
    if host_plan.work.kubelet or not context.state.joined:
        leaf = certificates.kubelet_leaf(context.documents.cluster, node.name)
        issued = certificates.kubelet_start(leaf, shared, context.settings, now)["identity"]
        state = replace(
            state, credentials=state.credentials | {"kubelet.conf": {"certificate": issued, "has_key": True}}
        )
    return replace(
        state,
        traces=[layout.KUBELET_CONF],
        credentials=from_kubeadm | state.credentials | view_of(contents),
        authorities=state.authorities
        | {name: convergence.digest(contents[name]) for name in shared if name in contents},
    )


def marked(node, patch):
    """The Node after a merge patch from node_marks."""
    labels = node["metadata"].get("labels", {}) | patch["metadata"]["labels"]
    kept = {key: value for key, value in labels.items() if value is not None}
    return {"metadata": {"labels": kept, "annotations": patch["metadata"]["annotations"]}, "spec": patch["spec"]}


def _cluster_after(live, made, leader):
    nodes, members = dict(live.nodes if live else {}), list(live.members if live else [])
    for each in made.hosts.values():
        has_member = each.node.has_member if made.cluster.etcd_hosts is not None else each.node.master
        if has_member and each.node.ip not in [member["id"] for member in members]:
            members.append(builders.member(each.node.ip, name=each.node.name))
        if not each.node.is_node:
            continue
        # A master that joins deletes its old Node itself.
        if each.node.name not in nodes or each.node.name in made.replaced or (each.node.master and each.verb == "join"):
            nodes[each.node.name] = builders.live_node(ips=each.node.ips)
    for name in (change.subject for change in made.cluster_changes.get("ready", ()) if change.verb == "mark"):
        patch = node_marks.patch_for(nodes[name].marks, made.marks[name])
        nodes[name] = replace(nodes[name], marks=marked(nodes[name].marks, patch))
    inputs = cluster_wide.stored_inputs(leader)
    stored = {change.subject: inputs[change.subject] for change in made.cluster_changes.get("stored", ())}
    dns = {"installed": True, "corefile": leader.settings.corefile or "kubeadm's", "nodes": list(nodes)[-2:]}
    return builders.live_cluster(nodes=nodes, members=members, stored=(live.stored if live else {}) | stored, dns=dns)
