"""The command line. It runs before the venv exists, so it imports only what needs the standard library."""

import argparse
import os
import platform
from pathlib import Path

from . import bootstrap, conda, flavour, host, lifecycle, network, ssh, vm
from .paths import PACKAGE, VENV
from .system import LabError, become, locked, say

_HOST_COMMANDS = {
    "add": "add a blank host: m* to masters, lb* to load_balancers, e* to etcd, others to nodes",
    "stop": "cut a host's power",
    "start": "power a host on",
    "wipe": "give a host a blank disk",
}
_SAVING_COMMANDS = {
    "save": "cut the power, keep a copy of the disks and the inventory, and boot again",
    "load": "boot a saved copy, in place of this clone's lab",
}


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    try:
        _dispatch(options, arguments)
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of hosts")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab", description="Throwaway hosts for testing. See docs/develop/lab.md.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    up = commands.add_parser("up", help="boot blank hosts, in place of this clone's lab")
    up.add_argument("--masters", type=_count, default=3, metavar="N")
    up.add_argument("--nodes", type=_count, default=2, metavar="N")
    up.add_argument("--debian", choices=flavour.DEBIAN, default=flavour.DEBIAN[0])
    up.add_argument("--like", choices=flavour.LIKE, default=flavour.LIKE[0], help="give the hosts that system's ways")
    up.add_argument("--vm", action="store_true", help="QEMU guests with a kernel of their own, in place of containers")
    up.add_argument("--cni", choices=flavour.NETWORKS, default=flavour.NETWORKS[0])
    up.add_argument("--runtime", choices=flavour.RUNTIMES, default=flavour.RUNTIMES[0])
    run = commands.add_parser("run", help="run a command on the lab's network, with the project's tools")
    login = commands.add_parser("ssh", help="run a command as root on a host")
    login.add_argument("host", metavar="HOST")
    for command in (run, login):
        command.add_argument("words", nargs=argparse.REMAINDER, metavar="CMD")
    for name, description in _HOST_COMMANDS.items():
        commands.add_parser(name, help=description).add_argument("host", metavar="HOST")
    move = commands.add_parser("move", help="cut a host's power, and boot it with another address")
    move.add_argument("host", metavar="HOST")
    move.add_argument("address", metavar="ADDRESS")
    for name, description in _SAVING_COMMANDS.items():
        commands.add_parser(name, help=description).add_argument("name", metavar="NAME")
    commands.add_parser("down", help="remove the lab")
    programs = commands.add_parser("programs", help="print the folder that holds kubeadm, kubectl and the rest")
    for command in (up, programs):
        command.add_argument("--version", default=conda.DEFAULT_VERSION, metavar="V", help="1.33, 1.33.4 or v1.33.4")
    commands.add_parser("setup", help="install .venv and the packages that the lab needs")
    return parser


def _dispatch(options: argparse.Namespace, arguments: list[str]) -> None:
    command = options.command
    if command not in ("setup", "programs") and os.geteuid() != 0:
        raise LabError(f"`lab {command}` needs root, for namespaces, cgroups and mounts. Run it with sudo.")
    if command not in ("setup", "programs", "up", "load", "down") and not network.is_up():
        raise LabError("the lab is not up. Start it with `tests/lab/lab up`.")
    if command == "run":
        _run(options.words[1:] if options.words[:1] == ["--"] else options.words)
    # cron and su leave these out.
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    os.umask(0o022)  # what is built here becomes the hosts' files
    if command == "ssh":
        become(ssh.command(host.find(options.host), options.words))
    elif command == "setup":
        _setup()
    elif command == "programs":
        version = conda.full_version(options.version)
        bootstrap.enter_venv(arguments)
        print(conda.kubernetes(version))
    else:
        _change(options, arguments)


def _setup() -> None:
    if os.geteuid() == 0:  # linters and unit tests need only the venv
        bootstrap.install_packages(bootstrap.missing_packages())
    bootstrap.ensure_venv()


def _run(words: list[str]) -> None:
    if not words:
        raise LabError("`lab run` needs a command.")
    venv = VENV
    if chosen := os.environ.get("SLIPWAY_VENV"):
        venv = Path(chosen).resolve()
        if not (venv / "bin/python").exists():
            raise LabError(f"SLIPWAY_VENV={chosen} is not a virtual environment.")
    else:
        bootstrap.ensure_venv()
    env = {"PATH": f"{venv}/bin:{os.environ.get('PATH', os.defpath)}", "VIRTUAL_ENV": str(venv)}
    become([*network.enter(), *words], os.environ | env)


def _change(options: argparse.Namespace, arguments: list[str]) -> None:
    if options.command == "up":
        options.version = conda.full_version(options.version)
        if platform.machine() != "x86_64":
            raise LabError(f"the lab needs an x86_64 machine, and this one is {platform.machine()}.")
        bootstrap.install_packages(bootstrap.missing_packages(vm.NEEDS if options.vm else {}))
    if options.command in ("up", "add", "move"):  # the others, `down` above all, work without a venv
        bootstrap.enter_venv(arguments)
    with locked(PACKAGE):  # one change at a time in a clone
        if options.command == "up":
            kind = flavour.Flavour(options.vm, options.debian, options.cni, options.runtime, options.like)
            lifecycle.up(options.masters, options.nodes, options.version, kind)
        elif options.command == "down":
            lifecycle.down()
        elif options.command == "move":
            lifecycle.move(options.host, options.address)
        elif options.command in _SAVING_COMMANDS:
            getattr(lifecycle, options.command)(options.name)
        else:
            getattr(lifecycle, options.command)(options.host)
