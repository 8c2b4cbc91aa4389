"""The types of the settings for containerd's configuration and its runtime handlers."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

from ..base import toml_text
from ..base.problems import Invalid, did_you_mean
from ..formats import go_types, kubeadm_fields, patches, values

IMAGES_PLUGIN = "io.containerd.cri.v1.images"
RUNTIME_PLUGIN = "io.containerd.cri.v1.runtime"
_SERVER_PLUGIN = "io.containerd.grpc.v1.cri"
_LEVELS = ("trace", "debug", "info", "warn", "warning", "error", "fatal", "panic")
_OF_CRI = (IMAGES_PLUGIN, RUNTIME_PLUGIN, _SERVER_PLUGIN, "cri")
_SECTIONS = "grpc ttrpc debug metrics disabled_plugins required_plugins plugins oom_score cgroup proxy_plugins"
_SECTIONS += " timeouts stream_processors temp"
# By their path in containerd's configuration, with the setting that gives each.
_RESERVED: dict[tuple[str, ...], str] = {
    ("root",): "slipway_containerd_dir",
    ("plugins", IMAGES_PLUGIN, "registry"): "slipway_registries",
    ("plugins", IMAGES_PLUGIN, "pinned_images", "sandbox"): "slipway_image_repository",
    ("plugins", RUNTIME_PLUGIN, "restrict_oom_score_adj"): "slipway_containerd_restrict_oom_score_adj",
    ("plugins", RUNTIME_PLUGIN, "containerd", "runtimes", "runc", "options", "SystemdCgroup"): "",
    ("plugins", "io.containerd.server.v1.grpc", "address"): "",
    **{("plugins", RUNTIME_PLUGIN, "cni", key): "" for key in ("bin_dir", "bin_dirs", "conf_dir")},
    **dict.fromkeys((("version",), ("state",), ("imports",), ("grpc", "address")), ""),
}
_OF_HANDLER = (
    *("runtime_type", "runtime_path", "options", "pod_annotations", "container_annotations", "snapshotter"),
    *("privileged_without_host_devices", "base_runtime_spec", "sandboxer", "cgroup_writable"),
)
# By the last part of their path, as of containerd 2.1. containerd itself judges any other.
_TYPES = go_types.by_name(
    {
        "whole": """
            oom_score uid gid max_recv_message_size max_send_message_size max_concurrent_downloads
            concurrent_layer_fetch_buffer max_concurrent_uploaded_layers stats_collect_period selinux_category_range
            max_container_log_line_size cni_max_conf_num max_conf_num deletion_threshold mutation_threshold
            max_verifiers IoGid IoUid
        """,
        "number": "pause_threshold",
        "switch": """
            grpc_histogram disable_snapshot_annotations discard_unpacked_layers image_pull_with_sync_fs
            use_local_image_pull enable_selinux disable_apparmor restrict_oom_score_adj disable_proc_mount
            tolerate_missing_hugetlb_controller disable_hugetlb_controller device_ownership_from_security_context
            ignore_image_defined_volumes netns_mounts_under_state_dir enable_unprivileged_ports
            enable_unprivileged_icmp enable_cdi ignore_blockio_not_enabled_errors ignore_rdt_not_enabled_errors
            privileged_without_host_devices privileged_without_host_devices_all_devices_allowed cgroup_writable
            NoNewKeyring SystemdCgroup setup_serially use_internal_loopback disable_tcp_service enable_tls_streaming
            no_sync no_prometheus disable disable_connections sync_fs recreate_scratch async_remove discard_blocks
            enable_fsverity set_immutable upperdir_label sync_remove slow_chown check_platform_supported
        """,
        "duration": """
            image_pull_progress_timeout drain_exec_sync_io_timeout schedule_delay startup_delay stream_idle_timeout
            per_verifier_timeout interval plugin_registration_timeout plugin_request_timeout
        """,
        "list": """
            disabled_plugins required_plugins cdi_spec_dirs ignore_deprecation_warnings pod_annotations
            container_annotations mkfs_options platforms mount_options ovl_mount_options accepts
        """,
        "text": "stream_server_port default_runtime_name snapshotter runtime_type runtime_path sandboxer level",
    }
)


def _typed(table: dict[str, Any]) -> dict[str, Any]:
    def convert(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _typed(value)
        wanted = "duration" if key.startswith("io.containerd.timeout.") else _TYPES.get(key)
        return go_types.convert(wanted, key, value) if wanted and value not in (None, "") else value

    return {key: convert(key, value) for key, value in table.items()}


def _table(value: Any) -> dict[str, Any]:
    """A mapping, or TOML as in containerd's manual, or a list of such texts as kind has them."""
    if isinstance(value, list):
        return reduce(patches.merge, map(_table, value), {})
    if not (isinstance(value, str) and re.search(r"(?m)^\s*(\[[^\]]+\]\s*$|[\w.]+\s*=)", value)):
        return values.mapping(value)
    # Slipway chooses the format. What only an older one has is refused by its name.
    return {key: entry for key, entry in toml_text.from_toml(values.block(value)).items() if key != "version"}


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict) and value:
        for key, entry in value.items():
            yield from _leaves(entry, (*path, str(key)))
    else:
        yield path, value


def _containerd_config(value: Any) -> dict[str, Any]:
    config = _typed(_table(value))
    for path, leaf in _leaves(config) if config else ():
        for reserved, setting in _RESERVED.items():
            if leaf != {} and path[: len(reserved)] == reserved[: len(path)]:
                raise kubeadm_fields.refusal(".".join(reserved), setting)
        if path[0] not in _SECTIONS.split():
            hint = did_you_mean(path[0], _SECTIONS.split())
            raise Invalid(f"has the section {path[0]}, which containerd would ignore.{hint} Correct it.")
        if path[0] == "plugins" and len(path) > 1 and not path[1].startswith("io.containerd."):
            raise Invalid(f"names the plugin {path[1]}. Give its whole name as one key, such as {RUNTIME_PLUGIN}.")
        if path[:2] == ("plugins", _SERVER_PLUGIN) and not re.search("stream|tcp_service", "".join(path[2:3])):
            raise Invalid(
                f"has {'.'.join(path[1:3])}, as containerd 1 named it, and 2 would ignore that. Move it to"
                f" {RUNTIME_PLUGIN} or {IMAGES_PLUGIN}."
            )
    if str(kubeadm_fields.at(config, "debug.level") or "info").lower() not in _LEVELS:
        raise Invalid(f"has the debug.level {config['debug']['level']}. Choose from: {', '.join(_LEVELS)}.")
    if off := [name for name in config.get("disabled_plugins") or () if name in _OF_CRI]:
        raise Invalid(f"has {off[0]} in disabled_plugins, and the kubelet needs the CRI. Take that out.")
    return config


def _runtime_classes(value: Any) -> dict[str, dict[str, Any]]:
    """A list of entries, or a mapping by name."""
    entries = values.documents(value)
    if len(entries) == 1 and isinstance(entries[0], dict) and "name" not in entries[0]:
        entries = [{**values.mapping(entry or {}), "name": name} for name, entry in entries[0].items()]
    classes: dict[str, dict[str, Any]] = {}
    for given in entries:
        entry = values.record(given, ("name",), (*_OF_HANDLER, "overhead"))
        name = values.text(entry.pop("name"))
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise Invalid(f"has the name {name}. Give one of small letters, digits and hyphens.")
        if name in (*classes, "runc"):
            raise Invalid(f"has {name}, which is taken. Rename it; slipway_containerd_config changes runc.")
        mappings = {key: values.mapping(entry[key]) for key in ("options", "overhead") if key in entry}
        for resource, amount in mappings.get("overhead", {}).items():
            go_types.convert("quantity", f"the overhead {resource}", amount)
        classes[name] = _typed(entry | mappings)
    return classes


CONTAINERD_CONFIG = values.Kind("mapping, or TOML text", _containerd_config, "raw")
RUNTIME_CLASSES = values.Kind("list", _runtime_classes, "raw")
