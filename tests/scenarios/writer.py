"""Runs on a worker: writes numbered ConfigMaps where its kubelet does, and notes each one that is acknowledged."""

import http.client
import itertools
import json
import re
import ssl
import time
from pathlib import Path


def server():
    return re.search(r"server\W+https://([\w.:-]+)", Path("/etc/kubernetes/kubelet.conf").read_text())[1]


headers = {
    "Authorization": f"Bearer {Path('/root/writer/token').read_text().strip()}",
    "Content-Type": "application/json",
}
context = ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt")
connection = None
for number in itertools.count():
    try:
        # One connection for as long as it lasts, as real clients keep.
        connection = connection or http.client.HTTPSConnection(server(), context=context, timeout=2)
        connection.request(
            "POST", "/api/v1/namespaces/writer/configmaps", json.dumps({"metadata": {"name": f"n{number}"}}), headers
        )
        answer = connection.getresponse()
        answer.read()
        if answer.status != 201:
            raise OSError(answer.status)
        with open("/root/writer/acknowledged", "a") as log:
            print(f"n{number}", time.time(), file=log)
    except (OSError, http.client.HTTPException):
        if connection:
            connection.close()
        connection = None
    time.sleep(0.2)
