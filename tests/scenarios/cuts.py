"""A host is out of a run's reach for some seconds, from a chosen point of the run's output."""

import re
import threading
import time

from slipway_lab import host as hosts
from slipway_lab import network
from slipway_lab.system import run

_REJECT = """
table inet cut {
    chain input {
        type filter hook input priority -10;
        tcp dport PORT counter reject with tcp reset;
    };
}
"""


class Cut:
    """Give `watch` to `Lab.play` inside `with`, whose end waits until the host is back."""

    def __init__(self, lab, host, seconds, when):
        self._lab, self.host, self._seconds, self._when = lab, host, seconds, when
        self._over = threading.Event()
        self._began = None

    def watch(self, said):
        if self._began is None and self._when(said):
            self._begin()
            self._began = time.monotonic()
            self._timer = threading.Timer(self._seconds, self._finish)
            self._timer.start()

    @property
    def is_over(self):
        return self._over.is_set()

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if self._began is not None:
            self._timer.join()
        if not error:
            assert self._began is not None, f"the run never came to the point at which {self.host} is cut off"
            assert self.is_over, f"{self.host} did not come back"
            self._assert_felt()

    def _finish(self):
        self._end()
        self._over.set()

    def _assert_felt(self):
        """A host without power needs no proof that it was missed."""


class PortCut(Cut):
    """A port is rejected, on open connections too."""

    port: int

    def _nft(self, command):
        # From outside, as nothing can log in to lift the cut.
        return run(*network.enter(hosts.find(self.host).id), "nft", command)

    def _begin(self):
        self._nft(_REJECT.replace("PORT", str(self.port)))

    def _end(self):
        self._rejected = int(re.search(r"packets (\d+)", self._nft("list table inet cut"))[1])
        self._nft("delete table inet cut")

    def _assert_felt(self):
        assert self._rejected, f"nothing called {self.host} while it was cut off"


class SshCut(PortCut):
    """The cluster itself notices nothing."""

    port = 22


class ApiCut(PortCut):
    port = 6443


class PowerCut(Cut):
    def _begin(self):
        self._lab.do("stop", self.host)

    def _end(self):
        self._lab.do("start", self.host)


def after(*texts):
    """True once the output has these texts, in this order."""

    def has_come(said):
        for text in texts:
            _, found, said = said.partition(text)
            if not found:
                return False
        return True

    return has_come
