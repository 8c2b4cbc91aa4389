"""The settings that say where binaries and images come from."""

from dataclasses import dataclass

from ...formats import kinds, sources, values
from .entry import setting


@dataclass(frozen=True)
class Downloads:
    """Downloads, registries and proxies"""

    mirror: str | None = setting(
        sources.URL,
        None,
        "An address that replaces the upstream download sites. Each site's name stays in the path.",
        secret=True,
    )
    share_files: bool = setting(
        values.BOOLEAN,
        True,
        "Send a binary or an image that several hosts need to one, from which the others [fetch"
        " it](../configure/offline.md#between-hosts).",
    )
    cache_dir: str = setting(
        values.PATH, "~/.cache/slipway", "Where the controller keeps downloads and unpacked bundles."
    )
    program_versions: dict[str, str] = setting(
        sources.PROGRAM_VERSIONS,
        {},
        "Other versions of `containerd`, `runc`, `cri-o`, `cni-plugins`, `crictl` or `helm`. `none` leaves out"
        " `crictl` or `helm`.",
        otherwise="the newest pinned ones",
    )
    checksums: dict[str, str] = setting(
        sources.CHECKSUMS, {}, "SHA-256 sums by `program/version/architecture`, beside or in place of the pinned ones."
    )
    trusted_cas: str | None = setting(
        sources.CERTIFICATES,
        None,
        "CAs to trust for the mirror, a bundle's address and registries, beside the system's.",
    )
    registries: dict[str, sources.Registry] = setting(
        sources.REGISTRIES,
        {},
        "For each registry, or `_default` for all others: `mirrors`, `username`, `password`, `skip_verify`,"
        " `plain_http`.",
        secret=True,
    )
    http_proxy: str | None = setting(
        sources.PROXY,
        None,
        "The proxy of the runtime, of package installs, and of a controller that has none.",
        secret=True,
    )
    https_proxy: str | None = setting(
        sources.PROXY, None, "The same for HTTPS.", otherwise="`slipway_http_proxy`", secret=True
    )
    no_proxy: tuple[str, ...] = setting(
        sources.BYPASS, [], "What bypasses the proxy, beside the cluster's own addresses and names."
    )


@dataclass(frozen=True)
class Images:
    """Bundles and images"""

    bundle_architectures: tuple[str, ...] = setting(
        sources.ARCHITECTURES,
        [],
        "What the playbook `bundle` builds or verifies for: `amd64`, `arm64`.",
        otherwise="`amd64`; when verifying, the bundle's",
    )
    bundle_mode: str = setting(
        values.one_of("auto", "build", "verify"),
        "auto",
        "What the playbook `bundle` does. `auto` verifies a bundle that exists, and builds one that does not.",
    )
    embedded_registry: bool = setting(
        values.BOOLEAN, False, "Serve the bundle's images from a registry on every master."
    )
    registry_image: str | None = setting(
        kinds.IMAGE,
        None,
        "That registry's image, laid out like the official one.",
        otherwise="the bundle's, else the official one",
    )
    image_repository: str | None = setting(
        kinds.REPOSITORY, None, "A registry that replaces the upstream ones. Each image keeps its path below it."
    )
    etcd_version: str | None = setting(kinds.ETCD_TAG, None, "The tag of etcd's image.", otherwise="kubeadm's")
    haproxy_image: str | None = setting(
        kinds.IMAGE,
        None,
        "The balancer's image, laid out like the official one.",
        otherwise="the bundle's, else the official one",
    )
    extra_images: tuple[str, ...] = setting(kinds.IMAGES, [], "Further images that every node gets.")
