# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils.settings import options


class ModuleDocFragment:
    PKI = options.documentation(options.PKI)
    KUBEADM_CONFIG = options.documentation(options.KUBEADM_CONFIG)
    CNI_MANIFEST = options.documentation(options.CNI_MANIFEST)
