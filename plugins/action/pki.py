# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.steps import files
from ..plugin_utils.formats import x509
from ..plugin_utils.pki import authorities, certificates
from ..plugin_utils.settings import options
from ..plugin_utils.tasks.results import Result
from ..plugin_utils.tasks.standalone import StandaloneAction
from ..plugin_utils.turns import joining, keys


def _returned(ca: x509.Certificate) -> Result:
    return {"ca_cert": x509.certificate_pem(ca), "ca_cert_hash": x509.pin(ca)}


class ActionModule(StandaloneAction):
    options = options.PKI

    def _follow_plan(self) -> Result:
        if self.checking or not self.plan.joins_as:
            return self.report([])
        self.seal(joining.CERTIFICATES, keys.issue(self), self.host)
        return self.report([]) | _returned(x509.load_certificates(self.ca)[0])

    def act(self) -> Result:
        if self.is_step_of_run:
            return self._follow_plan()
        settings, own = self.read_options()
        name = str(settings.node_name)
        ip = (settings.node_ip or ("",))[0]
        folder = own["dest"].rstrip("/")
        existing = self.call(files.read_credentials, folder)
        shared = authorities.complete(existing["authorities"], settings, self.now, prefix="")
        cluster = {
            "controlPlaneEndpoint": str(own["endpoint"]),
            "apiServer": {"certSANs": settings.cert_sans},
            "etcd": {"local": {}},
        }
        wanted = certificates.leaves(cluster, name, ip, settings, settings.version)
        # A running kubelet points its kubeconfig at a certificate that it renews itself.
        if not existing["view"].get("kubelet.conf", {}).get("rotates"):
            wanted.append(certificates.kubelet_leaf(cluster, name))
        issuers = {issuer: shared[f"{issuer}.crt"] for issuer in authorities.COMMON_NAMES}
        due = certificates.due(wanted, existing["view"], issuers, settings, self.now)
        contents = {file: content for file, content in shared.items() if file not in existing["authorities"]}
        contents |= certificates.issue(due, shared, settings, self.now)
        reasons = {f"{folder}/{file}": reason for leaf, reason in due.items() for file in leaf.files}
        ca = authorities.signer(shared, authorities.CLUSTER, self.now).certificate
        return self.write(certificates.as_files(contents, folder), reasons) | _returned(ca)
