"""Files from Debian's packages, of any release, without installing them on this machine."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .cache import cached
from .system import LabError, run

LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"
_RECORD_VERSIONS = 'for deb in "$1"/var/cache/apt/archives/*.deb; do dpkg-deb --show "$deb"; done >"$1/versions"'


def bootstrap(name: str, suite: str, options: list[str]) -> Path:
    """Return the cached root that mmdebstrap makes with these options."""

    def build(root: Path) -> None:
        # In a mount namespace of its own, an interrupted build leaves no /dev or /proc mounted in the cache.
        run("unshare", "--mount", "mmdebstrap", "--mode=root", *_apt_options(), *options, suite, root)

    return cached(name, [suite, options], build)


def _apt_options() -> list[str]:
    """The machine's own proxy and date settings, which mmdebstrap does not read."""
    wanted = re.compile(r"Acquire::(https?::Proxy|Check-Valid-Until|Check-Date|Retries)\b", re.IGNORECASE)
    return [f"--aptopt={line}" for line in run("apt-config", "dump").splitlines() if wanted.match(line)]


@dataclass(frozen=True)
class Tree:
    """Unpacked packages, with all that they depend on."""

    root: Path

    def version(self, package: str) -> str:
        """The upstream version: 2.1.9 for 1:2.1.9+ds1-5."""
        versions = dict(line.split("\t") for line in (self.root / "versions").read_text().splitlines())
        return re.split(r"[-+~]", versions[package].split(":")[-1])[0]

    def find(self, name: str, folders: Iterable[str] = ("usr/bin", "usr/sbin")) -> Path:
        for folder in folders:
            if (self.root / folder / name).is_file():
                return self.root / folder / name
        raise LabError(f"{self.root} has no {name}")

    def with_libraries(self, files: dict[str, Path]) -> dict[str, Path]:
        """Add to these programs (path in an image: source) the libraries that they load, taken from this tree."""
        result, pending = dict(files), list(files.values())
        while pending:
            headers = run("env", "LC_ALL=C", "readelf", "--program-headers", "--dynamic", pending.pop())
            names = re.findall(r"\(NEEDED\).*\[(.+)\]", headers)
            if "INTERP" in headers:  # a position-independent Go program needs the loader, but no library
                names.append(LOADER)
            for name in names:
                path = f"lib64/{name}" if name == LOADER else f"{LIBRARIES}/{name}"
                if path not in result:
                    result[path] = self.find(name, [LIBRARIES])
                    pending.append(result[path])
        return result


def unpack(suite: str, packages: list[str]) -> Tree:
    options = ["--variant=extract", f"--include={','.join(packages)}", f"--extract-hook={_RECORD_VERSIONS}"]
    return Tree(bootstrap(f"{suite}-files", suite, options))


def archives(suite: str, packages: Iterable[str]) -> Path:
    """A folder of the .deb files of these, and of all that they depend on."""
    keep = '--extract-hook=mkdir "$1/debs" && cp "$1"/var/cache/apt/archives/*.deb "$1/debs"'
    folder = bootstrap(f"{suite}-debs", suite, ["--variant=extract", f"--include={','.join(packages)}", keep]) / "debs"
    for path in folder.glob("*%*"):  # apt would read an epoch's %3a as an escape
        path.rename(path.with_name(path.name.replace("%", "-")))
    return folder
