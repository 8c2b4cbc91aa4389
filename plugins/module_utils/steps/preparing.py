"""The steps that make a host ready. They share a call, since starting a module costs more than most of them."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from ..host import binaries, data_dirs, disk, kernel, last_call, packages, process, selinux, swap, systemd, units
from ..host.ledger import Host, read_ledger
from ..host.process import run
from ..network import firewall, sharing
from ..runtime import containerd_trial, cri, images, registry_store
from ..shared import calls, layout
from ..shared.calls import BinariesStep, ImagesStep, Prepared, PrepareStep, Sent, ServiceStep, SystemStep
from ..shared.errors import HostError

# systemctl's reload would also make it write /etc/resolv.conf anew.
_NETWORK_MANAGER_RELOAD = ("nmcli", "general", "reload", "conf")


def take_steps(host: Host, steps: Sequence[PrepareStep]) -> Prepared:
    with ExitStack() as drafts:
        unfetched = _receive(steps, drafts)
        if not unfetched:
            for step in steps:
                _take(host, step)
    systemd.daemon_reload_if_owed()
    installed = binaries.intact(host.ledger)
    kubeadm_images = host.ledger.get("kubeadm_images", [])
    return {"actions": host.actions, "binaries": installed, "kubeadm_images": kubeadm_images, "unfetched": unfetched}


def _receive(steps: Sequence[PrepareStep], drafts: ExitStack) -> str:
    """Give each file a path, and check its sum. Return why one is not to be had."""
    placed: list[tuple[Sent, str]] = []
    for step in steps:
        if step["kind"] == "binaries":
            # Beside its place, so that it is written once.
            placed += ((binary, layout.BIN_DIR) for binary in step["binaries"])
        elif step["kind"] == "images":
            placed += ((archive, layout.STATE_DIR) for archive in step["archives"])
    for count, (file, folder) in enumerate(placed, 1):
        with process.doing(f"receiving {file['name']}, {count} of {len(placed)}"):
            if not sharing.is_address(file["source"]):
                # An earlier try of this call, which a reboot ended, may have used it up.
                if not os.path.exists(file["source"]):
                    return f"{file['name']} was sent, and is gone from {file['source']}"
                binaries.verify(file)
                continue
            path = f"{folder}/.slipway-{count}"
            os.makedirs(folder, mode=0o755, exist_ok=True)
            disk.remove(path)
            drafts.callback(disk.remove, path)
            try:
                sharing.fetch(file, path)
            except HostError as error:
                return str(error)
            file["source"] = path
    return ""


def _take(host: Host, step: PrepareStep) -> None:
    if step["kind"] == "system":
        _system(host, step)
    elif step["kind"] == "binaries":
        _binaries(host, step)
    elif step["kind"] == "images":
        _images(host, step)
    elif step["kind"] == "service":
        _service(host, step)
    elif step["kind"] == "permissions":
        host.ledger["restricted"] = step["restricted"]
        host.save()
        host.keep_restricted()
        host.did("restrict" if step["restricted"] else "stop restricting", "the files' permissions")
    else:
        host.ledger["node"]["fixed"].update(step["fixed"])
        host.ledger["changing"] = step["changing"]
        host.save()
        host.did("record", "the settings")


def _system(host: Host, step: SystemStep) -> None:
    data_dirs.mount(host, step["data_dirs"])
    packages.install(host, step["tools"], step["proxy"])
    for file in step["files"]:
        if file["needs"] and disk.differs(file):
            systemd.owe(file["needs"], "reload")
    host.write(step["files"])
    for unit, verb in step["network_managers"].items():
        if systemd.owed(unit):
            run(*(_NETWORK_MANAGER_RELOAD if unit == layout.NETWORK_MANAGER_UNIT else ("systemctl", verb, unit)))
            systemd.settle(unit)
            host.did(verb, unit)
    kernel.load(host, step["modules"])
    kernel.set_sysctls(host, step["sysctls"])
    if step["disable_swap"]:
        swap.disable(host)
    firewall.open_up(host, step["firewall"] or "", step["openings"])
    if step["unlabelled_dir"]:
        selinux.label_for_containers(host, step["unlabelled_dir"])


def _binaries(host: Host, step: BinariesStep) -> None:
    if step["upgrading"]:
        host.ledger["upgrading"] = step["upgrading"]
        host.save()
    for count, binary in enumerate(step["binaries"], 1):
        with process.doing(f"installing {binary['name']}, {count} of {len(step['binaries'])}"):
            binaries.install(host, binary)


def _images(host: Host, step: ImagesStep) -> None:
    store = images.store_of(step["runtime"])
    archives = {archive["sha256"]: archive for archive in step["archives"]}
    # A reset takes out of the host's own runtime only the images that were not there before.
    new = {image["reference"] for image in step["images"]} - set(cri.image_names(store.socket))
    host.ledger.update(socket=store.socket, images=sorted({*host.ledger.get("images", ()), *new}))
    host.save()
    for reference, listed in step["served"].items():
        registry_store.fill(host, reference, [archives[archive["sha256"]] for archive in listed])
        host.did("serve", reference)
    for reference in images.add_all(store, step["images"], archives, step["timeout"]):
        host.did("add image", reference)
    # Or the sync that follows an unpacking would write them all to the disk.
    for archive in step["archives"]:
        disk.remove(archive["source"])
    for reference, folder in step["roots"].items():
        if not os.path.isdir(folder):
            images.unpack(store, reference, folder)
        host.did("unpack", reference)


def export_image(request: calls.ExportImage) -> bool:
    """Whether it could. containerd cannot if it discards the layers that it has unpacked."""
    try:
        images.store_of(request["runtime"]).save(request["reference"], request["destination"])
    except HostError:
        return False
    disk.hand_over(request["destination"])
    return True


def _service(host: Host, step: ServiceStep) -> None:
    for file in step["service"]["files"]:
        if file["path"] == layout.REGISTRY_PASSWORD:
            registry_store.write_htpasswd(host, file["content"])
    units.converge_one_of_many(host, step["service"], step["timeout"], _checks(step))


def _checks(step: ServiceStep) -> units.Checks:
    """containerd runs on without a plugin that has failed, even if that is the CRI."""
    if not any(file["path"] == layout.CONTAINERD_CONFIG for file in step["service"]["files"]):
        return units.Checks()
    answers = partial(cri.require_serving, layout.CONTAINERD_SOCKET)
    serves = partial(process.wait_for, "containerd's CRI", answers, step["timeout"], interval=0.1)
    return units.Checks(containerd_trial.require_accepted, serves)


@last_call.remembered
def follow_masters(request: calls.Backends) -> dict[str, str]:
    """Return the old text of each file that differs."""
    owned = read_ledger()["files"]
    before = {}
    host = None if request["check"] else Host()
    for service in map(units.for_this_host, request["services"]):
        file = service["files"][0]
        if file["path"] in owned and (disk.differs(file) or systemd.owed(service["unit"])):
            before[file["path"]] = disk.read(file["path"]) or ""
            if host:
                units.converge(host, service, request["timeout"])
    return before
