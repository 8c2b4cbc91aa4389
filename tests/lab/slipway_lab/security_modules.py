"""AppArmor and SELinux in a guest, each with Debian's policy."""

from pathlib import Path

from .system import run

PACKAGES = {
    "": (),
    "apparmor": ("apparmor", "apparmor-profiles", "auditd"),
    "selinux": ("auditd", "policycoreutils-python-utils", "selinux-basics", "selinux-policy-default"),
}
# Under Debian's policy its own firewalld does not start.
COMMANDS = {"": (), "apparmor": (), "selinux": ("semanage permissive --noreload --add firewalld_t",)}
KERNEL_ARGUMENTS = {"": "", "apparmor": "security=apparmor", "selinux": "security=selinux enforcing=1"}


def label(root: Path) -> None:
    """Here and not at the first boot, which would take minutes under emulation."""
    run("chroot", root, "setfiles", "-F", "-m", "/etc/selinux/default/contexts/files/file_contexts", "/")
