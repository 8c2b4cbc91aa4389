"""The stages of a rotation, and what it asks of a master."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from ..calls import Done, OwnPods, Rewrite

FORMAT = 1
CA = "ca"
SERVICE_ACCOUNT_KEY = "service-account-key"
ENCRYPTION_KEY = "encryption-key"
KINDS = (CA, SERVICE_ACCOUNT_KEY, ENCRYPTION_KEY)
TRUST = "trust"
SIGN = "sign"
FINISH = "finish"
STAGES = (TRUST, SIGN, FINISH)
# On a token that Karmada holds. `karmada.yml` replaces it, and hands the new one over at once.
STALE_TOKEN = "slipway.kubernetes/stale-token"


class Close(OwnPods):
    stage: str
    kinds: Sequence[str]
    restarts_pods: bool
    rewrite: Rewrite | None
    has_own_etcd: bool


class Closed(Done):
    # By the master's clock: when all that the stage gives to pods was there.
    time: float
    tokens: list[str]


class Search(OwnPods):
    # Containers that started before this depend on the old keys. None for all.
    since: float | None
    of_tokens: bool


class Dependents(TypedDict):
    pods: list[str]
    tokens: list[str]
    karmada: list[str]
