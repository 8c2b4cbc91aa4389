"""HTTP on the controller, with the cluster's CAs and proxies. It is imported only by a run that downloads."""

import ssl
from collections.abc import Callable, Mapping
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from ..base.problems import Invalid
from ..formats import sources


class _Adapter(HTTPAdapter):
    """The context alone says whom to trust, and not the CAs that requests brings."""

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self._context = context

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {"ssl_context": self._context}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        pass


class Session(requests.Session):
    def __init__(self, context: ssl.SSLContext, proxies_for: Callable[[str], dict[str, str]]) -> None:
        super().__init__()
        self.trust_env = False
        # A file's sum and its ranges are those of the bytes as they are stored.
        self.headers["Accept-Encoding"] = "identity"
        self.mount("https://", _Adapter(context))
        self._proxies_for = proxies_for

    def open(self, method: str, url: str, headers: Mapping[str, str]) -> requests.Response:
        return self.request(method, url, headers=headers, proxies=self._proxies_for(url), stream=True, timeout=30)

    def rebuild_proxies(self, prepared_request: Any, proxies: Any) -> Any:
        """A redirect may cross the bypass list."""
        return super().rebuild_proxies(prepared_request, self._proxies_for(prepared_request.url))  # type: ignore[no-untyped-call]

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        if response.url.startswith("https:") and not prepared_request.url.startswith("https:"):
            raise Invalid(f"{sources.public(response.url)} redirects to an address without TLS.")
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]
