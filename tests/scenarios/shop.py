"""A workload of two pods under a disruption budget, and the gaps that its callers see."""

import itertools
import json
from contextlib import contextmanager
from pathlib import Path

from scenarios import charts
from scenarios.harness import eventually


def deploy(lab):
    shop = charts.web("shop", "echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp")
    shop["spec"]["replicas"] = 2
    pod = shop["spec"]["template"]["spec"]
    pod["terminationGracePeriodSeconds"] = 3
    pod["automountServiceAccountToken"] = False
    pod["containers"][0]["readinessProbe"] = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    lab.kubectl("apply -f -", stdin=json.dumps(shop))
    lab.kubectl("expose deployment shop --port=8080")
    lab.kubectl("create pdb shop --selector='app in (shop)' --min-available=1")
    lab.ssh("m1", "kubectl rollout status deployment/shop --timeout=120s")


@contextmanager
def staying_open(lab, workers, during, longest):
    """Each worker calls the API and the shop's Service, and none waits `longest` seconds while it is up."""
    command = f"/usr/bin/python3 /root/asker.py http://{lab.get('svc shop')['spec']['clusterIP']}:8080"
    unit = f"[Service]\nExecStart={command}\n[Install]\nWantedBy=multi-user.target\n"
    for host in workers:
        lab.put(host, "/root/asker.py", Path(__file__).with_name("asker.py").read_text())
        lab.put(host, "/etc/systemd/system/asker.service", unit)
        lab.ssh(host, "rm -f /root/asked-*; systemctl enable --now asker")
        eventually(lambda host=host: lab.ssh(host, "grep -v start /root/asked-service"))
    yield
    gaps = {name: _longest_gap(lab, workers, name) for name in ("api", "service")}
    print(f"--- {during}: longest gap {gaps['api']:.1f} s for the API, {gaps['service']:.1f} s for the Service")
    assert max(gaps.values()) < longest, gaps
    for host in workers:
        lab.ssh(host, "systemctl disable --now asker; rm /etc/systemd/system/asker.service")


def _longest_gap(lab, workers, name):
    """On each worker while it was up, and on all together."""
    now = float(lab.ssh("m1", "date +%s.%N"))
    logs = [lab.ssh(host, f"cat /root/asked-{name}").split("start")[1:] for host in workers]
    spans = [[*map(float, span.split()), *[now] * (span is log[-1])] for log in logs for span in log]
    spans.append(sorted(itertools.chain(*spans)))
    return max(later - earlier for span in spans for earlier, later in itertools.pairwise(span))
