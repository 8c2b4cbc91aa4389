"""The real kubeadm and Ansible, confined to temporary folders."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
VERSIONS = ("1.31.4", "1.32.3", "1.33.4", "1.34.3")
# kubeadm says this of any lifetime above its own defaults.
LONG_LIFETIME = "is more than the recommended default"
# And this whenever it makes a kubeconfig for a balancer whose port is not the API server's.
BALANCER_PORT = "port specified in controlPlaneEndpoint overrides bindPort"


@functools.cache
def _binaries(version):
    command = [sys.executable, ROOT / "tests/lab/lab", "programs", "--version", version]
    return Path(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip())


class Kubeadm:
    def __init__(self, version, folder):
        self.version, self.folder = version, folder

    def attempt(self, *words, config=None):
        """`config` must name the version, or kubeadm asks the internet for the newest."""
        path = self.folder / "kubeadm.yaml"
        path.write_text(config or "")
        command = [_binaries(self.version) / "kubeadm", *words, *([f"--config={path}"] if config else [])]
        return subprocess.run(command, env={"HOME": str(self.folder)}, capture_output=True, text=True, timeout=60)

    def run(self, *words, config=None, allowed=()):
        """What it printed. A failure, or a warning that is not allowed, fails the test."""
        done = self.attempt(*words, config=config)
        assert done.returncode == 0, done.stderr
        assert [line for line in done.stderr.splitlines() if not any(each in line for each in allowed)] == []
        assert "warning" not in done.stdout.lower()
        return done.stdout

    def static_pod(self, name, phase, config):
        """With --dry-run it writes below its own folder alone."""
        path = self.folder / "kubeadm.yaml"
        path.write_text(config)
        command = [_binaries(self.version) / "kubeadm", "init", "phase", *phase, "--dry-run", f"--config={path}"]
        env = {"HOME": str(self.folder), "KUBEADM_INIT_DRYRUN_DIR": str(self.folder / "dry")}
        (self.folder / "dry").mkdir(exist_ok=True)
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return yaml.safe_load(max(self.folder.glob(f"dry/**/{name}.yaml"), key=os.path.getmtime).read_text())


def environment(folder):
    return {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")} | {
        "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"),
        "ANSIBLE_HOME": str(folder / "ansible-home"),
        "ANSIBLE_REMOTE_TEMP": str(folder / "ansible-remote"),
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        "ANSIBLE_NOCOLOR": "1",
        # Whatever the code under test does, it reaches no host.
        "ANSIBLE_SSH_EXECUTABLE": "/bin/false",
    }


def ansible(program, *arguments, folder):
    return subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env=environment(folder),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )


def vault(folder, *names):
    """Encrypt these files, and return the option that opens them."""
    (folder / "password").write_text("sesame")
    option = f"--vault-password-file={folder}/password"
    assert ansible("ansible-vault", "encrypt", option, *names, folder=folder).returncode == 0
    return option


def source_files():
    """All that git would take, committed or not. An empty repository does for a copy that has none."""
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run(["git", "init", "--quiet", "--bare", empty], check=True)
        listing = ["git", f"--git-dir={empty}", f"--work-tree={ROOT}", "ls-files", "--others", "--exclude-standard"]
        return subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()


def copy_of_clone(folder):
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    return folder
