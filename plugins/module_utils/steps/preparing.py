"""The steps that make a host ready. They share a call, since starting a module costs more than most of them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..host import binaries, data_dirs, disk, kernel, packages, swap, systemd, units
from ..host.ledger import Host
from ..host.process import run
from ..network import firewall
from ..runtime import cri, images, registry_store
from ..shared import layout
from ..shared.calls import BinariesStep, ImagesStep, Prepared, PrepareStep, ServiceStep, SystemStep

# systemctl's reload would also make it write /etc/resolv.conf anew.
_NETWORK_MANAGER_RELOAD = ("nmcli", "general", "reload", "conf")


def take_steps(host: Host, steps: Sequence[PrepareStep]) -> Prepared:
    for step in steps:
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
    kubeadm_images = host.ledger.get("kubeadm_images", [])
    return {"actions": host.actions, "binaries": binaries.intact(host.ledger), "kubeadm_images": kubeadm_images}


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


def _binaries(host: Host, step: BinariesStep) -> None:
    if step["upgrading"]:
        host.ledger["upgrading"] = step["upgrading"]
        host.save()
    for binary in step["binaries"]:
        binaries.install(host, binary)


def _images(host: Host, step: ImagesStep) -> None:
    store = images.store_of(step["runtime"])
    for archive in step["archives"]:
        binaries.verify(archive)
    # A reset takes out of the host's own runtime only the images that were not there before.
    new = {image["reference"] for image in step["images"]} - set(cri.image_names(store.socket))
    host.ledger.update(socket=store.socket, images=sorted({*host.ledger.get("images", ()), *new}))
    host.save()
    for reference in images.add_all(store, step["images"], step["timeout"]):
        host.did("add image", reference)
    for reference, archives in step["served"].items():
        registry_store.fill(host, reference, archives)
        host.did("serve", reference)
    # Or the sync that follows an unpacking would write them all to the disk.
    for archive in step["archives"]:
        disk.remove(archive["source"])
    for reference, folder in step["roots"].items():
        if not os.path.isdir(folder):
            images.unpack(store, reference, folder)
        host.did("unpack", reference)


def _service(host: Host, step: ServiceStep) -> None:
    for file in step["service"]["files"]:
        if file["path"] == layout.REGISTRY_PASSWORD:
            registry_store.write_htpasswd(host, file["content"])
    units.converge(host, step["service"], step["timeout"])
