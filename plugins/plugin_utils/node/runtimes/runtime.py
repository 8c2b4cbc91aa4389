"""The container runtime: containerd or CRI-O, be it Slipway's or the host's own."""

from collections.abc import Iterable

from ....module_utils.shared import layout, networks
from ....module_utils.shared.version import Version
from ...base.files import NOTICE, File, Service
from ...base.problems import Finding
from ...base.yaml_text import to_yaml
from ...formats.sources import ANY_REGISTRY
from ...model.scope import Scope
from .. import node_binaries
from ..context import NodeContext
from . import containerd, crio, registry_access

# From containerd's RELEASES.md: for each minor of Kubernetes, the least release of each series. Later series serve too.
_LEAST_CONTAINERD = {
    31: ("1.7.0", "2.0.0"),
    32: ("1.7.24", "2.0.1", "2.1.0"),
    33: ("1.7.24", "2.0.4", "2.1.0"),
    34: ("1.7.28", "2.0.6", "2.1.3"),
    35: ("1.7.28", "2.1.5", "2.2.0"),
    36: ("2.2.0",),
}


def _version(context: NodeContext) -> Version | None:
    """The version of the runtime that the node has after this run."""
    return Version.find(
        context.host_runtime.get("version") or node_binaries.version_after(context, context.runtime.name)
    )


def service(context: NodeContext) -> Service:
    runtime = context.settings.runtime
    if runtime == "host-crio":
        return Service(layout.CRIO_UNIT, (crio.config(context),))
    if runtime == "crio":
        unit = layout.CRIO_UNIT
        folder = crio.FOLDER
        files = crio.files(context)
    else:
        hosts_dir = containerd.HOSTS_DIR if runtime == "install" else context.host_runtime.get("hosts_dir")
        unit = layout.CONTAINERD_UNIT
        folder = hosts_dir or containerd.HOSTS_DIR
        files = registry_access.hosts_files(context, folder) if hosts_dir else []
        files += containerd.files(context, _version(context)) if runtime == "install" else []
    if "crictl" in node_binaries.names(context) and context.cluster.artifacts.binary("crictl", context.state.arch):
        files.append(File(layout.CRICTL_CONFIG, NOTICE + to_yaml({"runtime-endpoint": context.cri_socket})))
    wanted = {file.path for file in files}
    obsolete = [path for path in context.state.owned if registry_access.is_managed(path, folder) and path not in wanted]
    return Service(unit, tuple(files), obsolete=tuple(obsolete))


def check(context: NodeContext) -> Iterable[Finding]:
    findings = [Finding(context.node.host, text) for text in complaints(context)]
    version = _version(context)
    return findings or (_check_version(context, version) if version else ())


def _check_version(context: NodeContext, version: Version) -> Iterable[Finding]:
    """A node that serves is refused only the step to another Kubernetes."""
    kubernetes = context.cluster.artifacts.version
    minor = kubernetes.minor
    is_new = not context.state.joined
    at_stake = is_new or Scope.OTHER_VERSIONS in context.cluster.scope
    advice = "Upgrade it" if context.runtime.is_hosts_own else "Choose it in slipway_program_versions, or the bundle"
    if context.runtime.is_crio:
        if version.minor != minor:
            # During an upgrade the user's own tasks bring the next one.
            fatal = is_new or (at_stake and abs(version.minor - minor) > 1)
            text = f"its CRI-O is {version}, and Kubernetes {kubernetes} needs CRI-O 1.{minor}. {advice}."
            yield Finding(context.node.host, text, fatal)
        return
    listed = _LEAST_CONTAINERD[min(minor, max(_LEAST_CONTAINERD))]
    least = [release for release in map(Version.of, listed) if release[:2] == version[:2]]
    if version < (least[0] if least else Version.of(listed[-1])):
        text = (
            f"its containerd is {version}. For Kubernetes 1.{minor}, containerd's makers name {' or '.join(listed)},"
            f" or later. {advice}."
        )
        yield Finding(context.node.host, text, fatal=at_stake and not least)


def unusable_settings(context: NodeContext) -> Iterable[str]:
    settings = context.settings
    if settings.embedded_registry and context.runtime.is_crio:
        yield "slipway_embedded_registry works with containerd only. Turn it off, or use containerd on this host."
    if ANY_REGISTRY in settings.registries and context.runtime.is_crio:
        yield f"CRI-O has no entry for every registry, as {ANY_REGISTRY} in slipway_registries is. Name each registry."
    for name in ("containerd_config", "runtime_classes", "containerd_dir"):
        if getattr(settings, name) and settings.runtime != "install":
            yield (
                f"slipway_{name} is for the containerd that Slipway installs, and slipway_runtime is"
                f" {settings.runtime}. Unset it for this host, and configure that runtime yourself."
            )
    yield from containerd.complaints(context)


def complaints(context: NodeContext) -> Iterable[str]:
    """Why the host's own runtime cannot serve as it is. Slipway never edits its configuration."""
    own = context.host_runtime
    if not context.runtime.is_hosts_own:
        return
    name = context.settings.runtime.removeprefix("host-")
    if "trouble" in own or not own:
        trouble = own.get("trouble", f"{name} is not installed. Install it")
        yield f"slipway_runtime is {context.settings.runtime}, but {trouble}."
        return
    if context.runtime.is_crio:
        return
    if Version.of(own["version"]) < (1, 7, 0):
        yield f"its containerd is {own['version']}. Upgrade it to 1.7 or 2.x."
    if own["cni_config_dir"] != layout.CNI_CONFIG_DIR:
        yield (
            f"its containerd reads CNI configuration from {own['cni_config_dir']}. Set conf_dir to"
            f" {layout.CNI_CONFIG_DIR}, and restart it."
        )
    if networks.NETWORKS[context.cluster.artifacts.cni].plugins and layout.CNI_BIN_DIR not in own["cni_bin_dirs"]:
        yield (
            f"its containerd looks for CNI plugins in {own['cni_bin_dirs'][0]}, but {context.cluster.artifacts.cni}"
            f" installs them in {layout.CNI_BIN_DIR}. Set bin_dir to that, and restart it."
        )
    if context.settings.embedded_registry and not own["hosts_dir"]:
        yield (
            "its containerd has no registry config_path, which slipway_embedded_registry needs. Set it to"
            f' "{containerd.HOSTS_DIR}", and restart it.'
        )
    for file in service(context).files:
        if file.path in own["hosts_files"] and file.path not in context.state.owned:
            yield (
                f"{file.path} is yours, and the registry settings would replace it. Move its content into"
                " slipway_registries, and delete it."
            )


def unapplied(context: NodeContext) -> list[str]:
    """The settings that would need an edit to the configuration of the host's own runtime."""
    settings = context.settings
    has_folder = bool(context.host_runtime.get("hosts_dir"))
    given = {
        "slipway_http_proxy": settings.http_proxy,
        "slipway_https_proxy": settings.https_proxy,
        "slipway_trusted_cas": settings.trusted_cas and not has_folder,
        "slipway_registries": registry_access.credentials(settings) or (settings.registries and not has_folder),
    }
    return [name for name, value in given.items() if value and context.runtime.is_hosts_own]
