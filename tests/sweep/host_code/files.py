"""`open`, `os`, `glob`, `shutil`, `tempfile` and `tarfile` on the modelled disk."""

import contextlib
import errno
import glob
import io
import os
import posixpath
import re
import shutil
import tarfile
from types import SimpleNamespace


class _Writer(io.BytesIO):
    """Its file gets the content as it is closed."""

    def __init__(self, seat, path):
        super().__init__()
        self._seat, self._path = seat, path
        self._mode = seat.disk.get(path).mode if seat.disk.is_file(path) else 0o644

    def fileno(self):
        return self

    def chmod(self, mode):
        self._mode = mode

    def close(self):
        content, was_open = b"" if self.closed else self.getvalue(), not self.closed
        super().close()
        if was_open:
            self._seat.disk.put(self._path, content, self._mode)


class _Reader(io.BytesIO):
    def __init__(self, seat, path):
        super().__init__(seat.disk.get(path).content)
        self._seat, self._path = seat, path

    def fileno(self):
        return self

    def chmod(self, mode):
        self._seat.disk.put(self._path, self.getvalue(), mode)


def _ignore(*_, **__):
    """For owners, locks and flushes, which the model does not have."""


class Files:
    """A descriptor is its file's path, or its stream."""

    def __init__(self, seat):
        self._seat = seat

    @property
    def _disk(self):
        return self._seat.disk

    def open(self, path, mode="r", **options):
        if "a" in mode:
            self._open_descriptor(path, os.O_CREAT)
        stream = _Writer(self._seat, path) if "w" in mode else _Reader(self._seat, path)
        return stream if "b" in mode else io.TextIOWrapper(stream, **options)

    def libraries(self):
        return {
            "os": self._os(),
            "fcntl": SimpleNamespace(flock=_ignore, LOCK_EX=2, LOCK_SH=1, LOCK_UN=8),
            "glob": SimpleNamespace(glob=self._glob, escape=glob.escape),
            "shutil": SimpleNamespace(
                copyfileobj=shutil.copyfileobj,
                move=self._move,
                rmtree=lambda path, **_: self._delete(path),
                which=self._which,
                disk_usage=lambda _: SimpleNamespace(free=1 << 40, total=1 << 41),
            ),
            "tempfile": SimpleNamespace(TemporaryDirectory=self._temporary_folder),
            "tarfile": SimpleNamespace(open=self._open_tar, TarInfo=tarfile.TarInfo),
        }

    def _os(self):
        path = SimpleNamespace(
            **{
                name: getattr(posixpath, name)
                for name in ("basename", "dirname", "split", "join", "relpath", "normpath")
            },
            exists=lambda path: self._disk.exists(path),
            isfile=lambda path: self._disk.is_file(path),
            isdir=lambda path: self._disk.is_folder(path),
            islink=lambda path: path in self._disk.files and bool(self._disk.files[path].target),
            lexists=lambda path: path in self._disk.files or path in self._disk.folders,
            ismount=lambda _: False,
            realpath=lambda path: self._disk.resolve(path),
            expanduser=lambda path: re.sub(r"^~", "/root", path),
            getsize=lambda path: len(self._disk.get(path).content),
            getmtime=lambda _: 0,
        )
        return SimpleNamespace(
            **{name: getattr(os, name) for name in dir(os) if name.startswith("O_") or name.endswith("_OK")},
            **dict.fromkeys(("umask", "close", "fsync", "chown", "fchown", "removexattr"), _ignore),
            path=path,
            geteuid=lambda: 0,
            getegid=lambda: 0,
            sched_getaffinity=lambda _: range(4),
            sysconf={"SC_PHYS_PAGES": 2 << 20, "SC_PAGE_SIZE": 4096}.get,
            open=self._open_descriptor,
            fchmod=lambda stream, mode: stream.chmod(mode),
            stat=self._stat,
            access=lambda path, mode: bool(self._stat(path).st_mode & mode << 6),
            listdir=lambda folder: self._disk.listing(folder),
            scandir=self._scan,
            walk=self._walk,
            makedirs=lambda path, **_: self._disk.make_folders(path),
            symlink=lambda target, path: self._disk.link(target, path),
            replace=self._move,
            rename=self._move,
            unlink=self._unlink,
            rmdir=self._remove_folder,
        )

    def _open_descriptor(self, path, flags, mode=0o644):
        if flags & os.O_CREAT and not self._disk.exists(path):
            self._disk.put(path, "", mode)
        return path

    def _stat(self, path):
        mode = 0o755 if self._disk.is_folder(path) else self._disk.get(path).mode
        return SimpleNamespace(st_mode=mode, st_uid=0, st_gid=0, st_dev=1)

    def _scan(self, folder):
        paths = [f"{folder}/{name}" for name in self._disk.listing(folder)]
        return [SimpleNamespace(path=path, is_dir=lambda path=path, **_: path in self._disk.folders) for path in paths]

    def _walk(self, top, topdown=True):
        folders = [path for path in (top, *self._disk.below(top)) if path in self._disk.folders]
        for folder in folders if topdown else reversed(folders):
            names = self._disk.listing(folder)
            inner = [name for name in names if f"{folder}/{name}" in self._disk.folders]
            yield folder, inner, [name for name in names if name not in inner]

    def _move(self, source, target):
        self._seat.act()
        self._disk.move(source, target)

    def _delete(self, path):
        self._seat.act()
        self._disk.delete(path)

    def _unlink(self, path):
        if path not in self._disk.files:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        self._delete(path)

    def _remove_folder(self, path):
        if self._disk.below(path):
            raise OSError(errno.ENOTEMPTY, "Directory not empty", path)
        self._disk.folders.discard(path)

    def _glob(self, pattern, recursive=False):
        wildcards = {"**/": "(?:.*/)?", "*": r"(?!\.)[^/]*", "[0-9]": "[0-9]"}
        parts = re.split(r"(\*\*/|\*|\[0-9\])", pattern)
        expression = re.compile("".join(wildcards.get(part) or re.escape(part) for part in parts))
        return sorted(filter(expression.fullmatch, (*self._disk.files, *self._disk.folders)))

    def _which(self, program, path):
        return next(filter(self._disk.is_file, (f"{folder}/{program}" for folder in path.split(":"))), None)

    @contextlib.contextmanager
    def _temporary_folder(self, dir):
        self._disk.make_folders(f"{dir}/temporary")
        yield f"{dir}/temporary"
        self._delete(f"{dir}/temporary")

    @contextlib.contextmanager
    def _open_tar(self, name=None, mode="r", fileobj=None):
        with tarfile.open(mode=mode, fileobj=fileobj or self.open(name, "rb")) as archive:
            # The real `add` would read this machine's own disk.
            archive.add = lambda path, **_: archive.addfile(tarfile.TarInfo(path))
            yield archive
