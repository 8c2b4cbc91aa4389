"""A file system in memory."""

import errno
import posixpath
from typing import NamedTuple


class File(NamedTuple):
    content: bytes = b""
    mode: int = 0o644
    # Where it leads, if it is a symbolic link.
    target: str = ""


class Disk:
    def __init__(self):
        self.files, self.folders = {}, {"/"}

    def resolve(self, path):
        if file := self.files.get(path):
            return self.resolve(file.target) if file.target else path
        return posixpath.normpath(path or "?")

    def is_file(self, path):
        return self.resolve(path) in self.files

    def is_folder(self, path):
        return self.resolve(path) in self.folders

    def exists(self, path):
        return self.is_file(path) or self.is_folder(path)

    def get(self, path):
        if not self.is_file(path):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return self.files[self.resolve(path)]

    def text(self, path):
        return self.files.get(self.resolve(path), File()).content.decode()

    def make_folders(self, path):
        while path not in self.folders:
            self.folders.add(path)
            path = posixpath.dirname(path)

    def put(self, path, content, mode=0o644):
        self.make_folders(posixpath.dirname(path))
        self.files[path] = File(content.encode() if isinstance(content, str) else content, mode)

    def link(self, target, path):
        self.make_folders(posixpath.dirname(path))
        self.files[path] = File(target=target)

    def below(self, folder):
        start = f"{folder.rstrip('/')}/"
        return sorted(path for path in (*self.files, *self.folders) if path.startswith(start) and path != "/")

    def listing(self, folder):
        return [posixpath.basename(path) for path in self.below(folder) if posixpath.dirname(path) == folder]

    def delete(self, path):
        """With all that is below it."""
        for each in (*self.below(path), path) if path in self.folders else (path,):
            self.files.pop(each, None)
            self.folders.discard(each)

    def copy(self, source, target):
        if not (self.exists(source) or source in self.files):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", source)
        self.make_folders(posixpath.dirname(target))
        for path in (source, *self.below(source)) if source in self.folders else (source,):
            new = target + path.removeprefix(source)
            if path in self.files:
                self.files[new] = self.files[path]
            else:
                self.folders.add(new)

    def move(self, source, target):
        self.copy(source, target)
        self.delete(source)
