"""Loading a checkout's modules so that they find only the modelled machine, and calling them."""

import builtins
import importlib
import importlib.machinery
import io
import json
import sys
from types import ModuleType

from .files import Files
from .seat import Seat
from .stand_ins import stand_ins
from .system import System

_PACKAGE = "modelled_plugins"
# The libraries that compute, and touch nothing. The hosts' code gets no other as it is.
_HARMLESS = {
    *("__future__", "_strptime", "base64", "binascii", "calendar", "collections", "collections.abc", "contextlib"),
    *(
        "copy",
        "dataclasses",
        "datetime",
        "enum",
        "errno",
        "fnmatch",
        "functools",
        "gzip",
        "hashlib",
        "importlib",
        "io",
        "ipaddress",
    ),
    *(
        "itertools",
        "json",
        "math",
        "operator",
        "re",
        "secrets",
        "ssl",
        "string",
        "struct",
        "textwrap",
        "typing",
        "urllib.parse",
    ),
}
_NEWER_THAN_RELEASED = ("clean_ipvs_mode",)


class _Absent:
    """A library that the model lacks. It can be imported and its classes extended, but not used."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, name):
        return _Absent(f"{self._name}.{name}")

    def __mro_entries__(self, _):
        return ()

    def __call__(self, *_, **__):
        raise NotImplementedError(f"The model has no {self._name}")


class Modules:
    def __init__(self, checkout):
        self.seat, self._plugins = Seat(), checkout / "plugins"
        files = Files(self.seat)
        self._libraries = files.libraries() | System(self.seat).libraries()
        self._builtins = vars(builtins) | {"__import__": self._import, "open": files.open, "print": self._print}
        self._programs, self._printed = {}, ""
        package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
        package.__path__ = [str(self._plugins)]
        sys.meta_path.insert(0, self)
        for name, stand_in in stand_ins(self.seat, self.load).items():
            module, _, function = name.rpartition(".")
            # A released commit lacks the newer files.
            if not (self._plugins / "module_utils" / f"{module.replace('.', '/')}.py").exists():
                continue
            if not hasattr(self.load(module), function) and function not in _NEWER_THAN_RELEASED:
                raise NotImplementedError(f"The hosts' code no longer has {name}, for which the model stands in")
            setattr(self.load(module), function, stand_in)

    def load(self, name):
        return importlib.import_module(f"{_PACKAGE}.module_utils.{name}")

    def find_spec(self, name, path, _target=None):
        if not name.startswith(f"{_PACKAGE}."):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_confined(module):
                module.__builtins__ = self._builtins
                execute(module)

            spec.loader.exec_module = execute_confined
        return spec

    def _import(self, name, own_globals=None, own_locals=None, names=(), level=0):
        if level or name in _HARMLESS:
            return builtins.__import__(name, own_globals, own_locals, names, level)
        return self._libraries.get(name) or _Absent(name)

    def _print(self, text):
        self._printed = text

    def call(self, module, message):
        """What the module prints, when it is run as `call` runs it."""
        if "function" in message:
            self.load("steps.entry").serve(json.dumps(message))
            return self._printed
        # A released commit has a program for each module.
        if module not in self._programs:
            path = self._plugins / "modules" / f"{module}.py"
            self._programs[module] = compile(path.read_text(), path, "exec")
        self._libraries["sys"].stdin = io.StringIO(json.dumps(message))
        names = {"__name__": "__main__", "__package__": f"{_PACKAGE}.modules", "__builtins__": self._builtins}
        exec(self._programs[module], names)
        return self._printed
