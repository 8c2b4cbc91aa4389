"""Downloads on the controller: over verified TLS, resumed when cut off, and whole before they get their name."""

import base64
import fcntl
import http.client
import ipaddress
import shutil
import ssl
import string
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from ...module_utils.host import disk, web
from ..artifacts import releases
from ..artifacts.catalog import Artifact
from ..base.files import fingerprint
from ..base.problems import Invalid
from ..formats import sources
from ..settings.table import Settings

_TRIES = 4
# By OpenSSL's code, the faults of a certificate that trusting its CA would not cure.
_TLS_HINTS = {
    **dict.fromkeys((9, 10), "Check the controller's clock, or renew the certificate."),
    **dict.fromkeys((62, 64), "Use a name that the certificate has, or issue it for this one."),
}


class _CutOff(OSError):
    pass


class _NoDowngrade(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self, req: urllib.request.Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> urllib.request.Request | None:
        if req.type == "https" and not newurl.startswith("https:"):
            raise Invalid(f"{sources.public(req.full_url)} redirects to an address without TLS.")
        return super().redirect_request(req, fp, code, msg, headers, newurl)


class _Proxies(urllib.request.ProxyHandler):
    """Chooses for each request, since a redirect may cross the bypass list."""

    def __init__(self, chosen: dict[str, str]) -> None:
        super().__init__(chosen)
        self._no_proxy = chosen.get("no", "")

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
        return None if bypasses(req.host, self._no_proxy) else super().proxy_open(req, proxy, type)


def bypasses(address: str, no_proxy: str) -> bool:
    """As containerd and skopeo read the list. urllib alone knows neither CIDRs nor `*.example.com`."""
    entries = [entry.strip() for entry in no_proxy.split(",")]
    for entry in entries:
        with suppress(ValueError):
            if ipaddress.ip_address(urlsplit(f"//{address}").hostname or "") in ipaddress.ip_network(entry, False):
                return True
    names = {"no": ",".join(entry.removeprefix("*") for entry in entries)}
    return "*" in entries or bool(urllib.request.proxy_bypass_environment(address, names))  # type: ignore[attr-defined]


def proxies(settings: Settings) -> dict[str, str]:
    """The controller's own proxy variables come first: it may be on another network than the hosts."""
    given = {"http": settings.http_proxy, "https": settings.https_proxy or settings.http_proxy}
    chosen = {scheme: address for scheme, address in given.items() if address}
    bypass = {"no": ",".join(("localhost", "127.0.0.1", *settings.no_proxy))} if chosen else {}
    from_env = urllib.request.getproxies_environment()
    return from_env if {"http", "https"} & set(from_env) else chosen | bypass


def proxy_variables(settings: Settings) -> dict[str, str]:
    return {f"{scheme.upper()}_PROXY": address for scheme, address in proxies(settings).items()}


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Two runs may share one cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Downloader:
    def __init__(self, settings: Settings) -> None:
        self.cache = Path(settings.cache_dir).expanduser().absolute()
        self._settings, self._cas, self._proxies = settings, settings.trusted_cas, proxies(settings)

    def open(self, url: str, headers: Mapping[str, str] | None = None, method: str = "GET") -> http.client.HTTPResponse:
        parts = urlsplit(url)
        address = parts.netloc.rpartition("@")[2]
        path, query = (quote(part, safe=string.punctuation) for part in (parts.path, parts.query))
        request = urllib.request.Request(
            parts._replace(netloc=address, path=path, query=query).geturl(), headers=dict(headers or {}), method=method
        )
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login).decode()}")
        context = web.tls(verify=True)
        if self._cas:
            context.load_verify_locations(cadata=self._cas)
        handlers = (_Proxies(self._proxies), urllib.request.HTTPSHandler(context=context), _NoDowngrade())
        response: http.client.HTTPResponse = urllib.request.build_opener(*handlers).open(request, timeout=30)
        return response

    def fetch(self, url: str, target: Path, sha256: str = "") -> None:
        """`target` appears only when it is whole. What an earlier try left beside it is continued."""
        draft = target.with_name(f"{target.name}.part")
        target.parent.mkdir(parents=True, exist_ok=True)
        for tries_left in reversed(range(_TRIES)):
            resumed = draft.exists()
            try:
                self._resume(url, draft)
            except (OSError, http.client.HTTPException) as error:
                reason = getattr(error, "reason", error)
                permanent = isinstance(reason, ssl.SSLCertVerificationError) or 400 <= getattr(error, "code", 0) < 500
                if permanent or not tries_left:
                    raise Invalid(f"{sources.public(url)} cannot be downloaded: {_explain(error)}") from None
                time.sleep(0 if isinstance(error, _CutOff) else 1)
                continue
            if not sha256 or disk.file_digest(str(draft)) == sha256:
                draft.replace(target)
                return
            draft.unlink()
            if not resumed:
                break
        raise Invalid(
            f"{sources.public(url)} does not have the SHA-256 {sha256}. If it is a build of your own, put its sum in"
            " slipway_checksums."
        )

    def _resume(self, url: str, draft: Path) -> None:
        offset = draft.stat().st_size if draft.exists() else 0
        try:
            response = self.open(url, {"Range": f"bytes={offset}-"} if offset else {})
        except urllib.error.HTTPError as error:
            if error.code != 416:
                raise
            response = self.open(url)
        with response, draft.open("ab" if response.status == 206 else "wb") as output:
            shutil.copyfileobj(response, output, 1 << 20)
            # http.client counts down what the server promised, and does not complain about a rest.
            if response.length:
                raise _CutOff(f"the connection ended {response.length} bytes early")

    def _address(self, url: str) -> str:
        """Artifacts are stored, so they leave out the mirror's or bundle's address, which may hold a password."""
        if sources.is_url(url):
            return releases.mirrored(url, self._settings.mirror)
        return sources.below(self._settings.bundle or "", url)

    def obtain(self, artifact: Artifact) -> Artifact:
        """The artifact with its file in the cache."""
        sha256 = artifact.sha256 or self.published_checksum(artifact)
        path = self.cache / "files" / sha256
        with locked(path):
            if not path.exists() or disk.file_digest(str(path)) != sha256:
                self.fetch(self._address(artifact.url), path, sha256)
        return replace(artifact, path=str(path), sha256=sha256, size=path.stat().st_size)

    def published_checksum(self, artifact: Artifact) -> str:
        url = self._address(artifact.checksum_url)
        path = self.cache / "checksums" / fingerprint(sources.public(url))
        with locked(path):
            if not (digest := releases.published_checksum(disk.read(str(path)) or "", artifact.url)):
                self.fetch(url, path)
                digest = releases.published_checksum(disk.read(str(path)) or "", artifact.url)
            if digest is None:
                path.unlink()
                raise Invalid(f"{sources.public(url)} has no SHA-256 for {artifact}. Put it in slipway_checksums.")
        return digest


def _explain(error: Exception) -> str:
    reason = getattr(error, "reason", error)
    if isinstance(reason, ssl.SSLCertVerificationError):
        hint = _TLS_HINTS.get(reason.verify_code, "Put its CA in slipway_trusted_cas.")
        return f"its certificate is not trusted ({reason.verify_message}). {hint}"
    if isinstance(error, urllib.error.HTTPError):
        return f"the server answered {error.code} {error.reason}. Check the version and the address."
    return f"{reason}. Check the network, slipway_mirror and the proxy settings, or install from a bundle."
