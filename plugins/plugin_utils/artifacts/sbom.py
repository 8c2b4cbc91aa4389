"""A bundle's software bill of materials, in SPDX 2.3. It lists the bundle's files, and not what is inside them."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote

from ..base.files import fingerprint
from ..formats import kinds
from . import bundle
from .catalog import Artifact, Artifacts

_DOCUMENT = "SPDXRef-DOCUMENT"
_PURPOSES = {"program": "APPLICATION", "tool": "APPLICATION", "image": "CONTAINER", "chart": "INSTALL"}


def _package(number: int, file: Artifact, image_digest: str | None) -> dict[str, Any]:
    package: dict[str, Any] = {
        "SPDXID": f"SPDXRef-{file.kind}-{number}",
        "name": bundle.readable_name(file),
        "versionInfo": file.version or "NOASSERTION",
        "packageFileName": bundle.path_of(file),
        "primaryPackagePurpose": _PURPOSES.get(file.kind, "FILE"),
        "downloadLocation": file.origin or "NOASSERTION",
        "filesAnalyzed": False,
        "checksums": [{"algorithm": "SHA256", "checksumValue": file.sha256}],
    }
    if not image_digest:
        return package
    repository = kinds.without_tag(file.reference)
    tag = file.reference[len(repository) + 1 :]
    qualifiers = f"arch={file.arch}&repository_url={quote(repository)}&tag={tag}"
    purl = f"pkg:oci/{repository.rpartition('/')[2]}@{quote(image_digest)}?{qualifiers}"
    reference = {"referenceCategory": "PACKAGE-MANAGER", "referenceType": "purl", "referenceLocator": purl}
    return package | {"name": repository, "versionInfo": tag, "externalRefs": [reference]}


def text(artifacts: Artifacts, image_digests: Mapping[Artifact, str], now: datetime) -> str:
    """`image_digests` are those of the images' own manifests, by which a registry knows them."""
    packages = [_package(number, file, image_digests.get(file)) for number, file in enumerate(artifacts.files, 1)]
    name = f"slipway-bundle-{artifacts.version}"
    document = {
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": _DOCUMENT,
        "name": name,
        # SPDX suggests this prefix to those who publish at no address of their own.
        "documentNamespace": f"https://spdx.org/spdxdocs/{name}-{fingerprint(packages, now.isoformat())}",
        "creationInfo": {"created": f"{now:%Y-%m-%dT%H:%M:%SZ}", "creators": ["Tool: slipway.kubernetes"]},
        "packages": packages,
        "relationships": [
            {"spdxElementId": _DOCUMENT, "relationshipType": "DESCRIBES", "relatedSpdxElement": package["SPDXID"]}
            for package in packages
        ],
    }
    return json.dumps(document, indent=1) + "\n"
