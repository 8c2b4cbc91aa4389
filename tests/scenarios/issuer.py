"""An OpenID issuer on the lab's controller: two files behind TLS, and a key that signs tokens."""

import base64
import json
import subprocess
import sys
import time

import file_server
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from scenarios.harness import LAB

ADDRESS, PORT = "10.77.0.1", "8444"
URL = f"https://{ADDRESS}:{PORT}"


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer:
    def __init__(self, folder, port=PORT):
        self.url = f"https://{ADDRESS}:{port}"
        self.ca = file_server.make_certificate(folder, ADDRESS)
        self._key = rsa.generate_private_key(65537, 2048)
        modulus = self._key.public_key().public_numbers().n.to_bytes(256, "big")
        (folder / "files/.well-known").mkdir(parents=True)
        (folder / "files/keys").write_text(json.dumps({"keys": [{"kty": "RSA", "e": "AQAB", "n": _encoded(modulus)}]}))
        discovery = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            "id_token_signing_alg_values_supported": ["RS256"],
        }
        (folder / "files/.well-known/openid-configuration").write_text(json.dumps(discovery))
        self._server = subprocess.Popen([LAB, "run", sys.executable, file_server.__file__, folder, ADDRESS, port])

    def token(self, **claims):
        parts = ({"alg": "RS256"}, {"iss": self.url, "sub": "1", "exp": int(time.time()) + 600, **claims})
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{_encoded(self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"

    def stop(self):
        self._server.terminate()
        self._server.wait()
