"""When an upgrade, or a change of encryption or of the endpoint, may take its next turn."""

from collections.abc import Iterable
from enum import Enum

from ....module_utils.shared import layout
from ....module_utils.shared.state import HostState
from ...model.stages import Stage


class Ground(str, Enum):
    # Before an API server writes with a new key, and before one loses the key.
    KEY_IS_READ = "key_is_read"
    KEY_IS_UNUSED = "key_is_unused"
    # Before the former balancer stops, and the API's certificate loses its name.
    ENDPOINT_IS_LEFT = "endpoint_is_left"
    # Before a kubelet gets the new version, for it may be newer than no API server.
    API_IS_UPGRADED = "api_is_upgraded"

    @property
    def stage(self) -> Stage:
        """The hosts that must show it."""
        return Stage(f"proving_{self.value}")


def obstacles(ground: Ground, state: HostState, expected: str) -> Iterable[str]:
    """`expected` is what the API server is to be made from, or where the kubelet is to reach it."""
    has_key, api_server = layout.ENCRYPTION in state.authorities, state.components.get(layout.API_SERVER)
    runs_as_expected = bool(api_server and api_server["inputs"] == expected)
    if ground is Ground.API_IS_UPGRADED:
        if not runs_as_expected:
            yield "its API server does not run the new version"
    elif ground is Ground.KEY_IS_READ:
        if not (has_key and runs_as_expected):
            yield "its API server does not run with the encryption key"
    elif ground is Ground.KEY_IS_UNUSED:
        only_reads = list(state.encryption_providers[:1]) == ["identity"]
        if has_key and not (only_reads and api_server):
            yield "its API server may still write with the encryption key"
    elif state.credentials.get("kubelet.conf", {}).get("server") != expected:
        yield f"its kubelet does not use {expected}"
