"""Which releases of containerd and CRI-O serve which Kubernetes."""

from collections.abc import Iterable

from ....module_utils.shared.version import Version
from ...base.problems import Finding
from ...model.scope import Scope
from ..context import NodeContext

# From containerd's RELEASES.md: for each minor of Kubernetes, the least release of each series. Later series serve too.
_CONTAINERD = {
    31: ("1.7.0", "2.0.0"),
    32: ("1.7.24", "2.0.1", "2.1.0"),
    33: ("1.7.24", "2.0.4", "2.1.0"),
    34: ("1.7.28", "2.0.6", "2.1.3"),
    35: ("1.7.28", "2.1.5", "2.2.0"),
    36: ("2.2.0",),
}


def check(context: NodeContext, version: Version) -> Iterable[Finding]:
    """A node that serves is refused only the step to another Kubernetes."""
    host, kubernetes = context.node.host, context.cluster.artifacts.version
    minor, is_new = kubernetes.minor, not context.state.joined
    at_stake = is_new or Scope.OTHER_VERSIONS in context.cluster.scope
    advice = "Upgrade it" if context.runtime.is_hosts_own else "Choose it in slipway_program_versions, or the bundle"
    if context.runtime.is_crio:
        if version.minor != minor:
            # During an upgrade the user's own tasks bring the next one.
            fatal = is_new or (at_stake and abs(version.minor - minor) > 1)
            text = f"its CRI-O is {version}, and Kubernetes {kubernetes} needs CRI-O 1.{minor}. {advice}."
            yield Finding(host, text, fatal)
        return
    listed = _CONTAINERD[min(minor, max(_CONTAINERD))]
    least = [release for release in map(Version.of, listed) if release[:2] == version[:2]]
    if version < (least[0] if least else Version.of(listed[-1])):
        text = (
            f"its containerd is {version}. For Kubernetes 1.{minor}, containerd's makers name {' or '.join(listed)},"
            f" or later. {advice}."
        )
        yield Finding(host, text, fatal=at_stake and not least)
