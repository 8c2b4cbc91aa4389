# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import secrets
from dataclasses import replace

from ..plugin_utils import plan, software
from ..plugin_utils.controller import kubeconfig_file, sourcing
from ..plugin_utils.controller.adapter import Action, Result
from ..plugin_utils.target import Target


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        spec, supply = self.store.get("spec")
        spec = replace(spec, settings=self.with_secrets(spec.settings))
        states, silent = self.store.observations(spec)
        made = plan.make(spec, states, silent, supply, self.now, secrets.token_hex(32))
        findings = list(made.findings)
        if made.cluster and made.hosts:
            targets = [
                Target(spec.settings[host], each.node, each.state, made.cluster) for host, each in made.hosts.items()
            ]
            cluster, sending = made.cluster, {artifact for each in targets for artifact in software.to_send(each)}
            ready, troubles = sourcing.make_ready(sending, cluster.supply, spec.common)
            made = replace(made, cluster=replace(cluster, supply=sourcing.with_files(cluster.supply, ready)))
            findings += troubles
            findings += kubeconfig_file.check(spec.common.kubeconfig_file, states[cluster.keeper].ca)
        for host, probes in made.probes.items():
            self.store.put(probes, "probes", host)
        self.store.put(replace(made, findings=findings), "draft")
        return {}
