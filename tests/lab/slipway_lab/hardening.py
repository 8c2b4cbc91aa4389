"""A login as security departments want it: through a bastion, with a sudo password, a tight umask and noexec."""

from .host import BASTION

PASSWORD = "lab's sudo password"
COMMANDS = (
    f"""sh -c 'echo "ops:$0" | chpasswd' "{PASSWORD}" """,
    "sh -c 'echo UMASK 077 >>/etc/login.defs'",
    "sed -i 's/pam_umask.so/& nousergroups/' /etc/pam.d/common-session",
)
FILES = {
    "etc/sudoers.d/ops": "Defaults umask=0077\nops ALL=(ALL:ALL) ALL\n",
    # root's login is the lab's console.
    "etc/ssh/sshd_config.d/users.conf": f"AllowUsers root ops@{BASTION.address}\n",
}
FSTAB = "tmpfs /tmp tmpfs noexec,nosuid,nodev 0 0\n"
# /var/tmp is a part of it.
VAR_OPTIONS = ("noexec", "nosuid", "nodev")
