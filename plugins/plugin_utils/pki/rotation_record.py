"""The shared files as each stage of a rotation has them. All are made at its start, so all masters get the same."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime

from ...module_utils.shared import layout
from ...module_utils.shared.operations import rotation
from ...module_utils.shared.operations.rotation import CA, ENCRYPTION_KEY, FINISH, SERVICE_ACCOUNT_KEY, SIGN, TRUST
from ...module_utils.shared.state import Progress
from ..formats import x509
from ..settings.table import Settings
from . import authorities, encryption


def has_expired(pem: str, now: datetime) -> bool:
    return any(x509.validity(ca)[1] <= now for ca in x509.load_certificates(pem)[:1])


def is_bridged(pem: str) -> bool:
    return all(map(x509.may_sign_cas, x509.load_certificates(pem)[:1]))


def _both(first: str, second: str) -> str:
    """Two PEM texts as one. kubeadm takes the first for the one that belongs to the key."""
    return f"{first.strip()}\n{second.strip()}\n"


def _pair(old: Mapping[str, str], new: Mapping[str, str], key: str, public: str) -> dict[str, dict[str, str]]:
    return {
        TRUST: {public: _both(old[public], new[public])},
        SIGN: {key: new[key], public: _both(new[public], old[public])},
        FINISH: {key: new[key], public: new[public]},
    }


def _of_signer(
    old: Mapping[str, str], new: Mapping[str, str], names: list[str], now: datetime
) -> dict[str, dict[str, str]]:
    """kube-controller-manager signs only with a file of one certificate."""
    bridges = [
        x509.cross_signed(x509.load_certificates(new[f"{name}.crt"])[0], authorities.signer(old, name, now), now)
        for name in names
        if not has_expired(old[f"{name}.crt"], now)
    ]
    return {
        TRUST: {layout.SIGNER: x509.certificate_pem(authorities.signer(old, authorities.CLUSTER, now).certificate)},
        SIGN: {layout.SIGNER: new[layout.CA], layout.CROSS_SIGNED: "".join(map(x509.certificate_pem, bridges))},
    }


def begin(
    old: Mapping[str, str],
    kinds: Collection[str],
    settings: Settings,
    now: datetime,
    progress: Progress,
    *,
    is_recovery: bool,
) -> str:
    # With names of their own, a client that has both cannot take one CA for the other.
    stamp = f"{now:%Y%m%d%H%M%S}"
    names = authorities.names(settings)
    new = authorities.complete({}, settings, now, suffix=f"-{stamp}")
    parts = []
    if CA in kinds:
        parts += [_pair(old, new, f"{name}.key", f"{name}.crt") for name in names]
        parts += [] if is_recovery else [_of_signer(old, new, names, now)]
    if SERVICE_ACCOUNT_KEY in kinds:
        parts.append(_pair(old, new, "pki/sa.key", "pki/sa.pub"))
    if ENCRYPTION_KEY in kinds:
        texts = encryption.with_new_key(old[layout.ENCRYPTION], f"key{stamp}")
        parts.append({stage: {layout.ENCRYPTION: text} for stage, text in zip(rotation.STAGES, texts, strict=True)})
    record = {
        "format": rotation.FORMAT,
        "kinds": sorted(kinds),
        "progress": progress,
        "is_recovery": is_recovery,
        "is_bridged": is_bridged(old[layout.CA]),
        "files": {
            stage: {**old, **{name: text for part in parts for name, text in part.get(stage, {}).items()}}
            for stage in rotation.STAGES
        },
    }
    return json.dumps(record, indent=1, sort_keys=True)


def files_of(shared: Mapping[str, str], stage: str) -> dict[str, str]:
    """`shared` are the files of a master that has the record."""
    return {**json.loads(shared[layout.ROTATION])["files"][stage], layout.ROTATION: shared[layout.ROTATION]}


def changed(kinds: Collection[str], settings: Settings, stage: str, before: str | None) -> list[str]:
    """The names of the files that are written on the way from the stage before."""
    swaps_key = (stage == TRUST) != (before in (None, TRUST))
    pairs = [(f"{name}.key", f"{name}.crt") for name in authorities.names(settings)] if CA in kinds else []
    if SERVICE_ACCOUNT_KEY in kinds:
        pairs.append(("pki/sa.key", "pki/sa.pub"))
    names = [name for pair in pairs for name in pair] if swaps_key else [public for _, public in pairs]
    if ENCRYPTION_KEY in kinds:
        names.append(layout.ENCRYPTION)
    return names + list(while_both_are_trusted(kinds, stage))


def while_both_are_trusted(kinds: Collection[str], stage: str) -> tuple[str, ...]:
    return {TRUST: (layout.SIGNER,), SIGN: (layout.SIGNER, layout.CROSS_SIGNED)}.get(stage, ()) if CA in kinds else ()
