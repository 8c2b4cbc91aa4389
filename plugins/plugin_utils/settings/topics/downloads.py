"""The settings that say where binaries and images come from."""

from dataclasses import dataclass

from ...formats import kinds, sources, ssh_keys, values
from .entry import setting


@dataclass(frozen=True)
class Downloads:
    """Downloads, registries and proxies"""

    mirror: str | None = setting(
        sources.URL,
        None,
        "The URL of a mirror that replaces the upstream download sites. Each site's host name becomes the first"
        " directory of the path on the mirror.",
        secret=True,
    )
    share_files: bool = setting(
        values.BOOLEAN,
        True,
        "Whether hosts [fetch binaries and upstream's images from each"
        " other](../configure/offline.md#file-sharing-between-hosts), so that the controller sends each file only"
        " once.",
    )
    cache_dir: str = setting(
        values.PATH, "~/.cache/slipway", "The directory in which the controller keeps downloads and unpacked bundles."
    )
    program_versions: dict[str, str] = setting(
        sources.PROGRAM_VERSIONS,
        {},
        "The versions to install of `containerd`, `runc`, `cri-o`, `cni-plugins`, `crictl` or `helm`, as a mapping"
        " from name to version. The version `none` leaves out `crictl` or `helm`.",
        otherwise="containerd 2.3.6, and the newest versions of the others that the collection pins",
    )
    checksums: dict[str, str] = setting(
        sources.CHECKSUMS,
        {},
        "SHA-256 checksums that add to or replace the pinned checksums. Each key is `program/version/architecture`,"
        " such as `runc/1.4.3/amd64`.",
    )
    trusted_cas: str | None = setting(
        sources.CERTIFICATES,
        None,
        "CA certificates to trust, in addition to the system's, for the mirror, a bundle's URL and registries.",
    )
    registries: dict[str, sources.Registry] = setting(
        sources.REGISTRIES,
        {},
        "Options for each image registry, keyed by its name: `mirrors`, `username`, `password`, `skip_verify` and"
        " `plain_http`. The entry `_default` gives mirrors to every registry that has no entry.",
        secret=True,
    )
    http_proxy: str | None = setting(
        sources.PROXY,
        None,
        "The HTTP proxy for the container runtime and for package installs. The controller uses it too, unless the"
        " controller has proxy variables of its own.",
        secret=True,
    )
    https_proxy: str | None = setting(
        sources.PROXY,
        None,
        "The HTTPS proxy for the container runtime and for package installs. The controller uses it too, unless the"
        " controller has proxy variables of its own.",
        otherwise="`slipway_http_proxy`",
        secret=True,
    )
    no_proxy: tuple[str, ...] = setting(
        sources.BYPASS,
        [],
        "Names and addresses that bypass the proxy. The container runtime also bypasses the proxy for the cluster's"
        " own addresses and names.",
    )


@dataclass(frozen=True)
class Images:
    """Offline bundles and images"""

    bundle_architectures: tuple[str, ...] = setting(
        sources.ARCHITECTURES,
        [],
        "The architectures for which the `bundle` playbook builds or verifies a bundle: `amd64`, `arm64` or both.",
        otherwise="`amd64` when building; the bundle's architectures when verifying",
    )
    bundle_mode: str = setting(
        values.one_of("auto", "build", "verify"),
        "auto",
        "Whether the `bundle` playbook builds or verifies. `auto` verifies the bundle if it exists, and otherwise"
        " builds it.",
    )
    bundle_signing_key: str | None = setting(
        values.PATH,
        None,
        "The path of an SSH private key, with which the `bundle` playbook"
        " [signs](../configure/offline.md#sign-a-bundle) the bundle that it builds.",
    )
    bundle_signers: tuple[str, ...] | None = setting(
        ssh_keys.SIGNERS, None, "SSH public keys. Slipway uses a bundle only if one of these keys has signed it."
    )
    bundle_checksum: str | None = setting(
        sources.SHA256,
        None,
        "The SHA-256 checksum that the bundle's `manifest.json` must have. The `bundle` playbook prints it.",
    )
    embedded_registry: bool = setting(
        values.BOOLEAN,
        False,
        "Whether every master runs an [embedded registry](../configure/offline.md#the-embedded-registry) that serves"
        " the bundle's images.",
    )
    registry_image: str | None = setting(
        kinds.IMAGE,
        None,
        "The image of the embedded registry. It must have the layout of the official `registry` image.",
        otherwise="the bundle's image, or else the official image",
    )
    image_repository: str | None = setting(
        kinds.REPOSITORY,
        None,
        "A registry that replaces the upstream image registries. Each image keeps its path below the new registry.",
    )
    etcd_version: str | None = setting(
        kinds.ETCD_TAG,
        None,
        "The version of etcd, as the tag of its image.",
        otherwise="the version that kubeadm chooses",
    )
    haproxy_image: str | None = setting(
        kinds.IMAGE,
        None,
        "The image of the HAProxy that runs on each node. It must have the layout of the official `haproxy` image.",
        otherwise="the bundle's image, or else the official image",
    )
    extra_images: tuple[str, ...] = setting(kinds.IMAGES, [], "Extra container images that every node gets.")
