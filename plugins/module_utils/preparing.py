"""The steps that make a host ready. They share a call, since starting a module costs more than most of them."""

from __future__ import annotations

from typing import Any

from . import cri, disk, firewall, images, kernel, layout, packages, programs, registry_store, swap, systemd, units
from .host import Host
from .process import run

Step = dict[str, Any]
# systemctl's reload would also make it write /etc/resolv.conf anew.
_NETWORK_MANAGER_RELOAD = ("nmcli", "general", "reload", "conf")


def take_steps(host: Host, request: dict[str, Any]) -> dict[str, Any]:
    takers = {"system": _system, "programs": _programs, "images": _images, "service": _service}
    for step in request["steps"]:
        takers[step["kind"]](host, step)
    return {"programs": programs.intact(host.ledger), "kubeadm_images": host.ledger.get("kubeadm_images", [])}


def _system(host: Host, step: Step) -> None:
    packages.install(host, step["tools"], step["proxy"])
    for file in (file for file in step["files"] if file["needs"] and disk.differs(file)):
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
    firewall.open_up(host, step["firewall"], step["openings"])


def _programs(host: Host, step: Step) -> None:
    if step["upgrading"]:
        host.ledger["upgrading"] = step["upgrading"]
        host.save()
    for program in step["programs"]:
        programs.install(host, program)


def _images(host: Host, step: Step) -> None:
    store = images.store_of(step["runtime"])
    for archive in step["archives"]:
        programs.verify(archive)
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
        images.unpack(store, reference, folder)
        host.did("unpack", reference)


def _service(host: Host, step: Step) -> None:
    for file in step["service"]["files"]:
        if file["path"] == layout.REGISTRY_PASSWORD:
            registry_store.write_htpasswd(host, file["content"])
    units.converge(host, step["service"], step["timeout"])
