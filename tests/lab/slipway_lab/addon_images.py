"""Images of the built-in add-ons' own programs, laid out like upstream's."""

from dataclasses import replace

from . import brought, network_images
from .archives import Files
from .debian import Tree
from .images import BASE, Image, busybox, packet_filter_tools

NAMES = ("metrics-server", "metallb", "local-path", "node-local-dns")
# The two that no manifest names. A test holds them against the collection's.
NODE_CACHE = "registry.k8s.io/dns/k8s-dns-node-cache:1.26.7"
HELPER = "docker.io/library/busybox:1.37.0"


def of(addon: str, tree: Tree) -> list[Image]:
    manifest, images = brought.manifest(addon), []
    references = network_images.references(manifest) if manifest else [NODE_CACHE]
    for name, path in brought.programs(addon).items():
        reference = next(each for each in references if each.partition(":")[0].endswith(name))
        place = f"usr/bin/{name}" if addon == "local-path" else name
        tools: Files = packet_filter_tools(tree) if addon == "node-local-dns" else {}
        files = {**BASE, **tools, **tree.with_libraries({place: path})}
        images.append(Image("addon", reference, files, {"Entrypoint": [f"/{place}"]}))
    if images and addon == "local-path":
        images.append(replace(busybox(tree), name="addon", reference=HELPER))
    return images
