"""Downloads on the controller: over verified TLS, resumed when cut off, and whole before they get their name."""

from __future__ import annotations

import fcntl
import ipaddress
import ssl
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ...module_utils.host import disk, web
from ..artifacts import catalog, releases
from ..base import files, libraries
from ..base.problems import Invalid, Refusal
from ..formats import sources
from ..settings.table import Settings

if TYPE_CHECKING:
    from requests import Response

    from .web_session import Session

_TRIES = 4
_LIMITED_PAUSE = 10
# By OpenSSL's code, the faults of a certificate that trusting its CA would not cure.
_TLS_HINTS = {
    **dict.fromkeys((9, 10), "Check the controller's clock, or renew the certificate."),
    **dict.fromkeys((62, 64), "Use a name that the certificate has, or issue it for this one."),
}


class _CutOff(OSError):
    pass


class _Refused(OSError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"the server answered {status} {reason}")
        self.status = status


def bypasses(address: str, no_proxy: str) -> bool:
    """As containerd and skopeo read the list. requests knows neither `*.example.com` nor CIDRs of IPv6."""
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
        self._settings = settings

    @cached_property
    def _session(self) -> Session:
        try:
            libraries.load("requests")
        except Invalid as error:
            raise Refusal(f"A download {error}") from None
        from .web_session import Session

        context = web.tls(verify=True)
        if self._settings.trusted_cas:
            context.load_verify_locations(cadata=self._settings.trusted_cas)
        return Session(context, self._proxies_for)

    def _proxies_for(self, url: str) -> dict[str, str]:
        chosen = proxies(self._settings)
        return {} if bypasses(urlsplit(url).netloc.rpartition("@")[2], chosen.get("no", "")) else chosen

    def stamp(self, url: str) -> str:
        """What the server says of a file, which changes with the file."""
        response = self._session.open("HEAD", url, {})
        if response.status_code in (403, 405, 501):
            # A signed address is good for GET alone. Its body is left unread.
            response = self._session.open("GET", url, {})
        with _accepted(response):
            return " ".join(response.headers.get(name, "") for name in ("Content-Length", "ETag", "Last-Modified"))

    def fetch(self, url: str, target: Path, sha256: str = "") -> None:
        """`target` appears only when it is whole. What an earlier try left beside it is continued."""
        draft = target.with_name(f"{target.name}.part")
        target.parent.mkdir(parents=True, exist_ok=True)
        for tries_left in reversed(range(_TRIES)):
            resumed = draft.exists()
            try:
                self._resume(url, draft)
            except OSError as error:
                cause = _first_cause(error)
                is_refused = isinstance(cause, _Refused) and cause.status < 500 and not _is_limited(cause)
                if is_refused or isinstance(cause, ssl.SSLCertVerificationError) or not tries_left:
                    raise Invalid(f"{sources.public(url)} cannot be downloaded: {_explain(cause)}") from None
                time.sleep(_pause_after(error))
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
        response = self._session.open("GET", url, {"Range": f"bytes={offset}-"} if offset else {})
        if response.status_code == 416:
            response = self._session.open("GET", url, {})
        with _accepted(response), draft.open("ab" if response.status_code == 206 else "wb") as output:
            # What has arrived is kept when the connection ends early, and no encoding is undone.
            response.raw.enforce_content_length = False
            response.raw.headers.discard("Content-Encoding")
            for chunk in response.iter_content(1 << 20):
                output.write(chunk)
            if rest := response.raw.length_remaining:
                raise _CutOff(f"the connection ended {rest} bytes early")

    def _address(self, url: str) -> str:
        """Artifacts are stored, so they leave out the mirror's or bundle's address, which may hold a password."""
        if sources.is_url(url):
            return releases.mirrored(url, self._settings.mirror)
        return sources.below(self._settings.bundle or "", url)

    def obtain(self, artifact: catalog.Artifact) -> catalog.Artifact:
        """The artifact with its file in the cache."""
        sha256 = artifact.sha256 or self.published_checksum(artifact)
        path = self.cache / "files" / sha256
        with locked(path):
            if not path.exists() or disk.file_digest(str(path)) != sha256:
                self.fetch(self._address(artifact.url), path, sha256)
        return replace(artifact, path=str(path), sha256=sha256, size=path.stat().st_size)

    def published_checksum(self, artifact: catalog.Artifact) -> str:
        url = self._address(artifact.checksum_url)
        if sources.is_plain_http(url):
            key = releases.key(artifact.name, artifact.version, artifact.arch)
            raise Invalid(
                f"slipway_mirror has no TLS, and the collection pins no SHA-256 for {artifact}. Use https, or put"
                f" upstream's sum in slipway_checksums as {key}."
            )
        path = self.cache / "checksums" / files.fingerprint(sources.public(url))
        with locked(path):
            if not (digest := releases.published_checksum(disk.read(str(path)) or "", artifact.url)):
                self.fetch(url, path)
                digest = releases.published_checksum(disk.read(str(path)) or "", artifact.url)
            if digest is None:
                path.unlink()
                raise Invalid(f"{sources.public(url)} has no SHA-256 for {artifact}. Put it in slipway_checksums.")
        return digest


def _accepted(response: Response) -> Response:
    if not response.ok:
        response.close()
        raise _Refused(response.status_code, response.reason)
    return response


def _first_cause(error: BaseException) -> BaseException:
    """The libraries' own messages quote the address, which may hold a signature."""
    earlier = error.__cause__ or error.__context__
    return _first_cause(earlier) if earlier else error


def _pause_after(error: OSError) -> int:
    if isinstance(error, _CutOff):
        return 0
    return _LIMITED_PAUSE if _is_limited(_first_cause(error)) else 1


def _is_limited(cause: BaseException) -> bool:
    return isinstance(cause, _Refused) and cause.status == HTTPStatus.TOO_MANY_REQUESTS


def _explain(cause: BaseException) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        hint = _TLS_HINTS.get(cause.verify_code, "Put its CA in slipway_trusted_cas.")
        return f"its certificate is not trusted ({cause.verify_message}). {hint}"
    if _is_limited(cause):
        return f"{cause}. It limits downloads from this address. Wait, set slipway_mirror, or install from a bundle."
    if isinstance(cause, _Refused):
        return f"{cause}. Check the version and the address."
    is_librarys = type(cause).__module__.startswith(("requests", "urllib3"))
    said = type(cause).__name__ if is_librarys else str(cause)
    return f"{said}. Check the network, slipway_mirror and the proxy settings, or install from a bundle."
