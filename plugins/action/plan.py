# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import secrets
from dataclasses import replace

from ..plugin_utils import fixed_settings, plan, renewing, restoring, software, support, upgrading
from ..plugin_utils.controller import kubeconfig_file, sourcing, upgrade_hooks
from ..plugin_utils.controller.adapter import Action, Result
from ..plugin_utils.karmada import hosting
from ..plugin_utils.target import Target


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        spec, supply = self.store.get("spec")
        spec, operation = replace(spec, settings=self.with_secrets(spec.settings)), self.store.get("operation")
        states, silent = self.store.observations(spec)
        backup = self.store.get("backup")
        records = [backup.facts["settings"]] if backup else fixed_settings.recorded(states)
        spec, supply = sourcing.as_founded(spec, supply, records)
        known = (spec, states, silent, supply, self.now, secrets.token_hex(32))
        if operation == "upgrade":
            made = upgrade_hooks.added(upgrading.make(*known), spec.common)
        elif operation == "restore":
            assert supply, "the roster refuses a restore that has none"
            made = restoring.make(spec, states, silent, supply, *known[4:], backup)
        elif operation.startswith("karmada"):
            made = hosting.make(spec, states, silent, supply, self.now)
        elif operation == "renew_certs":
            made = renewing.make(spec, states, silent, self.now)
        else:
            made = plan.make(*known)
        findings = list(made.findings)
        if supply and operation in ("site", "upgrade"):
            findings += support.check_release(supply.version, self.now)
        if made.cluster and made.hosts and supply and not any(each.fatal for each in findings):
            targets = [
                Target(replace(spec.settings[host], **made.cluster.completed), each.node, each.state, made.cluster)
                for host, each in made.hosts.items()
            ]
            cluster, sending = made.cluster, {artifact for each in targets for artifact in software.to_send(each)}
            ready, troubles = sourcing.make_ready(sending, cluster.supply, spec.common)
            made = replace(made, cluster=replace(cluster, supply=sourcing.with_files(cluster.supply, ready)))
            findings += troubles
            findings += kubeconfig_file.check(
                spec.common.kubeconfig_file, self.store.get("ca") or states[cluster.keeper].ca
            )
        for host, probes in made.probes.items():
            self.store.put(probes, "probes", host)
        self.store.put(replace(made, findings=findings), "draft")
        return {}
