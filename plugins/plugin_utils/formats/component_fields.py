"""The fields of the kubelet's and kube-proxy's configuration, as of Kubernetes 1.35, by what Go wants in each."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from ..base.problems import Invalid, did_you_mean
from . import go_types

_KNOWN_MINOR = 35
# A name that ends in a dot stands for a mapping with any keys.
_KUBELET = {
    "text": """
        address authentication.x509.clientCAFile authorization.mode cgroupDriver cgroupRoot clusterDomain
        configMapAndSecretChangeDetectionStrategy containerRuntimeEndpoint contentType
        cpuManagerPolicy hairpinMode healthzBindAddress imagePullCredentialsVerificationPolicy imageServiceEndpoint
        kubeReservedCgroup kubeletCgroups memoryManagerPolicy memorySwap.swapBehavior podCIDR podLogsDir providerID
        reservedSystemCPUs resolvConf showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups
        systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope
        volumePluginDir cpuManagerPolicyOptions. topologyManagerPolicyOptions.
    """,
    "quantity": "containerLogMaxSize kubeReserved. systemReserved.",
    "threshold": "evictionHard. evictionMinimumReclaim. evictionSoft.",
    "share": "qosReserved.",
    "duration": """
        authentication.webhook.cacheTTL authorization.webhook.cacheAuthorizedTTL
        authorization.webhook.cacheUnauthorizedTTL containerLogMonitorInterval cpuCFSQuotaPeriod
        cpuManagerReconcilePeriod crashLoopBackOff.maxContainerRestartPeriod evictionPressureTransitionPeriod
        fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
        nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
        streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod evictionSoftGracePeriod.
    """,
    "number": "memoryThrottlingFactor",
    "whole": """
        evictionMaxPodGracePeriod iptablesDropBit iptablesMasqueradeBit nodeStatusMaxImages oomScoreAdj podPidsLimit
    """,
    "count": """
        containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS healthzPort imageGCHighThresholdPercent
        imageGCLowThresholdPercent kubeAPIBurst kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods
        nodeLeaseDurationSeconds podsPerCore port readOnlyPort registryBurst registryPullQPS userNamespaces.idsPerPod
    """,
    "switch": """
        authentication.anonymous.enabled authentication.webhook.enabled cgroupsPerQOS cpuCFSQuota
        enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers
        enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn
        kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains mergeDefaultEvictionSettings
        protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls
        serverTLSBootstrap singleProcessOOMKill featureGates.
    """,
    "list": "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist"
    " tlsCipherSuites",
    "any": "logging registerWithTaints reservedMemory shutdownGracePeriodByPodPriority staticPodURLHeader tracing",
}
_PROXY = {
    "text": """
        bindAddress clientConnection.acceptContentTypes clientConnection.contentType clientConnection.kubeconfig
        clusterCIDR detectLocal.bridgeInterface detectLocal.interfaceNamePrefix detectLocalMode healthzBindAddress
        hostnameOverride ipvs.scheduler metricsBindAddress mode portRange showHiddenMetricsForVersion
    """,
    "duration": """
        configSyncPeriod conntrack.tcpCloseWaitTimeout conntrack.tcpEstablishedTimeout conntrack.udpStreamTimeout
        conntrack.udpTimeout iptables.minSyncPeriod iptables.syncPeriod ipvs.minSyncPeriod ipvs.syncPeriod
        ipvs.tcpFinTimeout ipvs.tcpTimeout ipvs.udpTimeout nftables.minSyncPeriod nftables.syncPeriod
    """,
    "number": "clientConnection.qps",
    "whole": """
        clientConnection.burst conntrack.maxPerCore conntrack.min iptables.masqueradeBit
        nftables.masqueradeBit oomScoreAdj
    """,
    "switch": """
        bindAddressHardFail conntrack.tcpBeLiberal enableProfiling iptables.localhostNodePorts iptables.masqueradeAll
        ipvs.strictARP nftables.masqueradeAll windowsRunAsService featureGates.
    """,
    "list": "ipvs.excludeCIDRs nodePortAddresses",
    "any": "logging winkernel",
}
FIELDS = {
    kind: go_types.by_name(table)
    for kind, table in (("KubeletConfiguration", _KUBELET), ("KubeProxyConfiguration", _PROXY))
}
# Where the two share a name, they share its type.
_WANTED = FIELDS["KubeletConfiguration"] | FIELDS["KubeProxyConfiguration"]


def typed(body: dict[str, Any], above: str = "") -> dict[str, Any]:
    def convert(path: str, value: Any) -> Any:
        wanted = _WANTED.get(path) or _WANTED.get(above)
        if isinstance(value, dict) and not wanted:
            return typed(value, f"{path}.")
        if f"{path}." in _WANTED and value is not None:
            raise Invalid(f"has a plain value for {path}, which must be a mapping, such as {{name: value}}.")
        return value if value is None or not wanted else go_types.convert(wanted, path, value)

    return {key: convert(f"{above}{key}", value) for key, value in body.items()}


def unknown(document: dict[str, Any], minor: int) -> Iterable[tuple[str, bool]]:
    """A sentence for each field that the component would pass over, and whether that is sure.

    A later release than the table's may know it, unless it is all but the name of another.
    """
    fields = FIELDS[document["kind"]]

    def below(body: dict[str, Any], above: str) -> Iterable[tuple[str, bool]]:
        for key, value in body.items():
            path = f"{above}{key}"
            if path in ("apiVersion", "kind") or path in fields or f"{path}." in fields:
                continue
            if isinstance(value, dict) and any(known.startswith(f"{path}.") for known in fields):
                yield from below(value, f"{path}.")
            else:
                names = [known.rstrip(".") for known in fields]
                is_sure = minor <= _KNOWN_MINOR or bool(did_you_mean(path, names, cutoff=0.85))
                text = f"{document['kind']} has no field {path:.100} up to Kubernetes 1.{_KNOWN_MINOR}, and ignores it."
                yield text + (did_you_mean(path, names, cutoff=0.75) or " Correct it, or remove it."), is_sure

    return islice(below(document, ""), 20)
