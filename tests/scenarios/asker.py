"""Asks the API and a Service ten times a second, and notes each answer and its own starts: asker.py URL"""

import ssl
import sys
import threading
import time
import urllib.request
from contextlib import suppress

TLS = ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt")


def ask(name, url):
    with open(f"/root/asked-{name}", "a", buffering=1) as log:
        print("start", file=log)
        while True:
            with suppress(OSError):
                urllib.request.urlopen(url, timeout=2, context=TLS).read()
                print(time.time(), file=log)
            time.sleep(0.1)


# Anyone may read that ConfigMap, and it comes from etcd.
API = "https://127.0.0.1:7443/api/v1/namespaces/kube-public/configmaps/cluster-info"
threading.Thread(target=ask, args=("api", API)).start()
ask("service", sys.argv[1])
