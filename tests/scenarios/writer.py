"""Writes numbered ConfigMaps, and notes each one that is acknowledged: writer.py NAMESPACE

On a worker it goes where the kubelet does. In a pod it is like client-go, which rereads its token but not its CA.
"""

import http.client
import itertools
import json
import os
import re
import ssl
import sys
import time
from pathlib import Path

NAMESPACE = sys.argv[1]
SERVICE = os.environ.get("KUBERNETES_SERVICE_HOST")
MOUNTED = "/var/run/secrets/kubernetes.io/serviceaccount"
TOKEN = Path(f"{MOUNTED}/token" if SERVICE else f"/root/{NAMESPACE}/token")
POD_TRUST = SERVICE and ssl.create_default_context(cafile=f"{MOUNTED}/ca.crt")


def connect():
    if SERVICE:
        return http.client.HTTPSConnection(SERVICE, context=POD_TRUST, timeout=2)
    server = re.search(r"server\W+https://([\w.:-]+)", Path("/etc/kubernetes/kubelet.conf").read_text())[1]
    return http.client.HTTPSConnection(
        server, context=ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt"), timeout=2
    )


connection = None
for number in itertools.count():
    name = f"n{os.environ['HOSTNAME'] if SERVICE else ''}-{number}"
    try:
        # One connection for as long as it lasts, as real clients keep.
        connection = connection or connect()
        headers = {"Authorization": f"Bearer {TOKEN.read_text().strip()}", "Content-Type": "application/json"}
        connection.request(
            "POST", f"/api/v1/namespaces/{NAMESPACE}/configmaps", json.dumps({"metadata": {"name": name}}), headers
        )
        answer = connection.getresponse()
        answer.read()
        if answer.status != 201:
            raise OSError(answer.status)
        with open(f"/root/{NAMESPACE}/acknowledged", "a") as log:
            print(name, time.time(), file=log)
    except (OSError, http.client.HTTPException):
        if connection:
            connection.close()
        connection = None
    time.sleep(0.5 if SERVICE else 0.2)
