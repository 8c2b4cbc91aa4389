"""Whether the keys that are named can be rotated now, on these hosts."""

from collections.abc import Iterable, Mapping

from ....module_utils.shared import convergence, layout
from ....module_utils.shared.operations.rotation import CA, ENCRYPTION_KEY, FINISH, SERVICE_ACCOUNT_KEY
from ...base.problems import Finding, Refusal, some
from ...formats import x509
from ...kubeadm import components
from ...node.context import NodeContext
from ...pki import authorities, encryption
from ..plan import Inputs
from . import membership

# A flag that names a file of the user's in place of one of these would keep the old key.
_FLAGS = {
    CA: {
        "client-ca-file": "ca.crt",
        "root-ca-file": "ca.crt",
        "tls-cert-file": "apiserver.crt",
        "cluster-signing-key-file": "ca.key",
    },
    SERVICE_ACCOUNT_KEY: {"service-account-signing-key-file": "sa.key", "service-account-private-key-file": "sa.key"},
}


def check_hosts(inputs: Inputs, *, is_recovery: bool) -> Iterable[Finding]:
    observed = inputs.observed
    absent = [host for host in observed.spec.roster.control_plane if host not in observed.everyone.in_play]
    if absent := [*absent, *membership.unlisted_members(observed)]:
        text = f"A rotation takes every master and member of etcd, and this run lacks {some(absent)}."
        yield Finding(None, f"{text} Bring it into the run, or remove it with the playbook remove_node.")
    down = [host for host in observed.joined_masters if not observed.states[host].cluster]
    down += [member["name"] for member in observed.members if not member["healthy"]]
    if down and not (observed.rotation or is_recovery or inputs.split_key):
        yield Finding(
            None,
            f"A rotation begins only on a healthy control plane, and {some(dict.fromkeys(down))} is not. Run site.yml"
            " first.",
        )


def check_keys(inputs: Inputs, contexts: Mapping[str, NodeContext], *, is_recovery: bool) -> Iterable[Finding]:
    settings = inputs.spec.common
    kinds = set(settings.rotate)
    until = settings.rotate_until
    rotation = inputs.observed.rotation
    holder = inputs.observed.states[str(inputs.observed.ca_holder)]
    if rotation and kinds != set(rotation["kinds"]):
        text = (
            f"A rotation of {','.join(rotation['kinds'])} is under way. Finish it first, with that in slipway_rotate."
        )
        yield Finding(None, text)
    elif is_recovery and (kinds != {CA} or until != FINISH):
        yield Finding(None, "A CA has expired. Replace it first, with slipway_rotate=ca and no slipway_rotate_until.")
    elif rotation and rotation["progress"]["stage"] == FINISH != until:
        yield Finding(None, f"slipway_rotate_until is {until}, but the old keys are being dropped. Leave it out.")
    if ENCRYPTION_KEY in kinds and not (rotation or set(holder.encryption_providers[:1]) & set(encryption.KEYED)):
        how = (
            f"{holder.encryption_providers[0]} writes them"
            if holder.encryption_providers
            else "slipway_encrypt_secrets is off"
        )
        yield Finding(
            None, f"slipway_rotate has {ENCRYPTION_KEY}, but no key of Slipway's encrypts Secrets: {how}. Leave it out."
        )
    try:
        given = authorities.user_ca(settings, "", inputs.now)
    except Refusal as refusal:
        given = None
        yield Finding(None, str(refusal))
    if given and CA in kinds:
        pem = x509.certificate_pem(given.certificate)
        if rotation and rotation["new_ca"].split() != pem.split():
            yield Finding(
                None, "slipway_ca_cert is not the CA that this rotation brings. Give that one, or remove the setting."
            )
        elif not rotation and convergence.certificate_digests(pem) & convergence.certificate_digests(holder.ca):
            yield Finding(
                None,
                "slipway_ca_cert is the CA that the cluster has. Give the new one; or remove it with its key, to have"
                " one made.",
            )
    for host, context in contexts.items():
        if CA in kinds and context.node.has_member and not context.runs_own_member:
            text = "its etcd is still the earlier installer's service, which reads a CA of its own."
            yield Finding(
                host, f"{text} Have Slipway run it first: change a flag in etcd.local.extraArgs, and run site.yml."
            )
        for pod in (layout.API_SERVER, layout.CONTROLLER_MANAGER) if context.node.master else ():
            flags = components.static_pod(pod, context.documents.cluster, context.pod_patches).flags
            for flag, name in (pair for kind in kinds for pair in _FLAGS.get(kind, {}).items()):
                if not flags.get(flag, [f"/{name}"])[-1].endswith(f"/{name}"):
                    yield Finding(
                        host,
                        f"{pod} has --{flag}={flags[flag][-1]}, a file that Slipway does not replace. Take the flag"
                        " out first.",
                    )
