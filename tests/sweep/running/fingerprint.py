"""A digest that is the same for worlds that differ only in their times and in the random keys that a run made."""

import hashlib
import re
from functools import lru_cache

from plugins.module_utils.shared import layout

_RANDOM = re.compile(r"-----BEGIN [A-Z ]+-----[^-]*|\b(?:[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{100,}|r?[0-9a-f]{12,}\b)")
_TIME = re.compile(r"20\d{6}-?\d{6}|20\d\d-\d\d-\d\d[T-][\d:-]{8}|\b\d{10}(?:\.\d+)?\b")
# The next run takes the lock of one that has ended, so where that is left makes no difference.
_PASSING = (
    layout.CLUSTER_LOCK,
    f"{layout.RUN_DIR}/lock",
    f"{layout.RUN_DIR}/last-call",
    "/slipway/renewal",
    "/tmp/",
    "booted_at",
    "folders",
)


@lru_cache(maxsize=20_000)
def _split(leaf):
    """A digest of all that is not random in it, and the rest."""
    text = _TIME.sub("T", leaf.decode(errors="replace") if isinstance(leaf, bytes) else str(leaf))
    return hashlib.sha256(_RANDOM.sub("R", text).encode()).hexdigest(), _RANDOM.findall(text)


def _collect(value, leaves):
    if isinstance(value, dict):
        for key in sorted(key for key in value if not key.startswith(_PASSING)):
            leaves.append(key)
            _collect(value[key], leaves)
    elif isinstance(value, (list, tuple, set)):
        for entry in sorted(value) if isinstance(value, set) else value:
            _collect(entry, leaves)
    elif hasattr(value, "__dict__"):
        _collect(vars(value), leaves)
    else:
        leaves.append(value)
    return leaves


def _parts(world):
    return map(_split, _collect([world.machines, world.stores, world.karmada, world.acknowledged, world.events], []))


class Fingerprint:
    def __init__(self, start):
        """What the world had at its start keeps its value. All that is new is numbered as it appears."""
        self._known = {token for _, tokens in _parts(start) for token in tokens}

    def __call__(self, world):
        words, numbers = [], {}
        for digest, tokens in _parts(world):
            words.append(digest)
            words += (each if each in self._known else str(numbers.setdefault(each, len(numbers))) for each in tokens)
        return hashlib.sha256(" ".join(words).encode()).hexdigest()
