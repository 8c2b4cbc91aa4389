"""The real kernel answers the pings, on the loopback of a network namespace of the test's own."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from unit.programs import ROOT

MEASURE = (
    "import json; from plugins.module_utils.network import packets;"
    " print(json.dumps(packets.measure(['127.0.0.1', '::1', '192.0.2.1'], 9000)))"
)


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("nft"), reason="needs root and nft")
@pytest.mark.parametrize(("rule", "sizes"), [("counter", 1500), ("meta length gt 1333 drop", 1333), ("drop", None)])
def test_the_largest_packet_is_found_in_both_families(rule, sizes):
    table = f"add table inet t; add chain inet t c {{ type filter hook input priority 0; }}; add rule inet t c {rule}"
    command = ["unshare", "--net", "sh", "-c", 'ip link set lo up mtu 1500 && nft "$0" && exec "$@"', table]
    paths = json.loads(subprocess.check_output([*command, sys.executable, "-c", MEASURE], cwd=ROOT))
    expected = dict.fromkeys(("127.0.0.1", "::1"), (1500, sizes)) if sizes else {}
    assert {address: (path["wanted"], path["largest"]) for address, path in paths.items()} == expected
