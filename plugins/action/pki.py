# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import authorities, options, pki, x509
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.standalone import StandaloneAction


class ActionModule(StandaloneAction):
    options = options.PKI

    def act(self) -> Result:
        settings, own = self.read_options()
        name, ip, folder = str(settings.node_name), (settings.node_ip or ("",))[0], own["dest"].rstrip("/")
        held = self.call("files", {"credentials": folder})
        shared = authorities.complete(held["authorities"], settings, self.now, prefix="")
        cluster = {
            "controlPlaneEndpoint": str(own["endpoint"]),
            "apiServer": {"certSANs": settings.cert_sans},
            "etcd": {"local": {}},
        }
        wanted = pki.leaves(cluster, name, ip, settings, settings.version)
        # A running kubelet points its kubeconfig at a certificate that it renews itself.
        if not held["view"].get("kubelet.conf", {}).get("rotates"):
            wanted.append(pki.kubelet_leaf(cluster, name))
        issuers = {each: shared[f"{each}.crt"] for each in authorities.COMMON_NAMES}
        due = pki.due(wanted, held["view"], issuers, settings, self.now)
        contents = {each: content for each, content in shared.items() if each not in held["authorities"]}
        contents |= pki.issue(due, shared, settings, self.now)
        reasons = {f"{folder}/{file}": reason for leaf, reason in due.items() for file in leaf.files}
        ca = authorities.signer(shared, authorities.CLUSTER, self.now).certificate
        return self.write(pki.as_files(contents, folder), reasons) | {
            "ca_cert": x509.certificate_pem(ca),
            "ca_cert_hash": x509.pin(ca),
        }
