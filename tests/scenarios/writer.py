"""Runs on a worker: writes numbered ConfigMaps through its balancer, and notes each one that is acknowledged."""

import http.client
import itertools
import json
import ssl
import time
from pathlib import Path

headers = {
    "Authorization": f"Bearer {Path('/root/writer/token').read_text().strip()}",
    "Content-Type": "application/json",
}
context = ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt")
connection = None
for number in itertools.count():
    try:
        # One connection for as long as it lasts, as real clients keep.
        connection = connection or http.client.HTTPSConnection("127.0.0.1:7443", context=context, timeout=2)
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
        connection.close()
        connection = None
    time.sleep(0.2)
