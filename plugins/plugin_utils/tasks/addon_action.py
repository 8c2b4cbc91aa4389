"""The add-ons' half of the task `store`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from ...module_utils.cluster import manifests
from ...module_utils.shared import calls
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.k8s import Object
from ...module_utils.shared.operations import addons
from ..addons import metrics_server
from ..artifacts.catalog import Part
from ..base.changes import Change
from ..base.problems import refuse_if_any
from ..base.yaml_text import to_yaml
from ..controller import helm
from ..controller.addons import chart_files, loading
from ..controller.addons.loading import Loaded
from ..formats import manifest, patches
from ..pki import certificates
from ..planning.finishing import addon_plan
from . import run_store
from .adapter import Result
from .planned import PlannedAction


def as_diff(comparisons: Iterable[calls.Comparison]) -> Iterator[Result]:
    """Only the fields that differ, so that no more of an object is shown than has to be."""
    for each in comparisons:
        label, before, after = each["label"], each["before"], each["after"]
        if before:
            texts = {
                "before": to_yaml(patches.difference(after, before)),
                "after": to_yaml(patches.difference(before, after)),
            }
            yield {"before_header": label, "after_header": label, **texts}
        else:
            yield {"prepared": f"{'create' if before is None else 'change'} {label}\n"}


def _by_identity(objects: Iterable[Object], namespace: str) -> dict[tuple[str, ...], Object]:
    """Those of a release, without its hooks."""
    return {
        (
            item["apiVersion"].rpartition("/")[0],
            item["kind"],
            item["metadata"].get("namespace") or namespace,
            item["metadata"]["name"],
        ): item
        for item in objects
        if "helm.sh/hook" not in (item["metadata"].get("annotations") or {})
    }


def _heads(objects: Iterable[Object], namespace: str) -> list[Object]:
    return [
        {"apiVersion": item["apiVersion"], "kind": kind, "metadata": {"namespace": place, "name": name}}
        for (_, kind, place, name), item in _by_identity(objects, namespace).items()
    ]


class AddonAction(PlannedAction):
    @cached_property
    def loaded(self) -> dict[str, Loaded]:
        spec = self.stored(run_store.SPEC)
        loaded, findings = loading.load(
            replace(spec, settings=self.with_secrets(spec.settings)), self.cluster.artifacts
        )
        refuse_if_any(findings)
        return {each.part.name: each for each in loaded}

    def _wanted(self, change: Change) -> Loaded:
        return self.loaded.get(change.subject) or Loaded(Part(change.subject, addons.ABSENT))

    def _named(self, part: Part) -> addons.Named:
        return {"part": part.name, "release": part.release, "timeout": self.settings.timeout}

    def _settling(self, wanted: Loaded, objects: list[Object]) -> addons.Settle:
        waits = bool(wanted.addon and wanted.addon.waits)
        signing = certificates.signing(self.settings) if metrics_server.wants_certificate(objects) else None
        return {
            **self._named(wanted.part),
            "inputs": wanted.part.inputs,
            "objects": objects,
            "waits": waits,
            "signing": signing,
        }

    def converge_addons(self) -> calls.Done:
        actions: list[str] = []
        for change in self.planned():
            try:
                actions += [str(change)] if change.verb == "prune" or self._converge(self._wanted(change)) else []
            except HostError as error:
                raise HostError(f"{change.subject}: {error}", actions) from None
        # Last, since an object may have moved to a later add-on.
        parts, is_confirmed = [change.subject for change in self.planned()], addon_plan.is_confirmed(self.context)
        kept = self.call(
            addons.PRUNE, addons.Prune(parts=parts, is_confirmed=is_confirmed, timeout=self.settings.timeout)
        )
        for part in (part for part in kept if kept[part]):
            self.warn(addon_plan.of_kept(part, kept[part], self.settings.cluster_name))
        return {"actions": actions}

    def _converge(self, wanted: Loaded) -> bool:
        """A plan that was made while the API was down has every add-on."""
        part, objects = wanted.part, wanted.objects
        held = self.call(addons.READ, self._named(part))
        if held["inputs"] == part.inputs:
            return False
        if wanted.addon and wanted.addon.chart and wanted.file:
            file = wanted.file
            if held["is_half_removed"]:
                self._uninstall(part, held["manifest"])
            install: addons.Install = {
                **self._named(part),
                "chart": {"name": str(file), "sha256": file.sha256, "source": self.send(file.path, "chart.tgz")},
                "values": helm.as_json(chart_files.values_of(wanted.addon.chart)),
                "former": _heads(manifest.load(held["manifest"]), part.release),
            }
            self.call(addons.INSTALL, install)
            # Not as the answer to that call, which the host keeps: a manifest may hold Secrets.
            installed = self.call(addons.READ, self._named(part))
            objects = _heads(manifest.load(installed["manifest"]), part.release)
        elif held["release"] and part.inputs == addons.ABSENT:
            wanted = replace(wanted, part=replace(part, release=held["release"]))
            self._uninstall(wanted.part, held["manifest"])
        self.call(addons.SETTLE, self._settling(wanted, objects))
        return True

    def _uninstall(self, part: Part, held_manifest: str) -> None:
        owners = _by_identity(self.call(addons.DATA_OWNERS, calls.Timed(timeout=self.settings.timeout)), part.release)
        going = [
            item
            for item in manifest.load(held_manifest)
            if item["kind"] not in addons.GUARDED and owners.keys().isdisjoint(_by_identity([item], part.release))
        ]
        text = "".join(f"---\n{helm.as_json(item)}\n" for item in going)
        self.call(addons.UNINSTALL, addons.Uninstall(**self._named(part), manifest=text))

    def preview(self) -> Iterator[Result]:
        is_live, settlings = self.stored(run_store.STATE, self.host).cluster, []
        for change in self.planned():
            wanted = self._wanted(change)
            objects, namespace = wanted.rendered(self.cluster.artifacts, self.settings), wanted.part.release
            lasting = _heads(objects, namespace) if namespace else objects
            settlings.append(self._settling(wanted, lasting))
            if not is_live:
                yield from as_diff({"label": manifests.label(item), "before": None, "after": {}} for item in lasting)
            elif change.verb == "store" and namespace:
                yield from as_diff(self._compare_release(wanted.part, objects))
            elif change.verb == "store":
                request = calls.Compare(objects={change.subject: objects}, paths=None, timeout=self.settings.timeout)
                yield from as_diff(self.call(calls.COMPARE, request))
        leaving = self.call(addons.LEAVING, settlings) if is_live and settlings else {}
        for state in leaving.values():
            for path in state["leaving"]:
                stays = path in state["guarded"] and not addon_plan.is_confirmed(self.context)
                verb = "keep, for want of slipway_confirm," if stays else "delete"
                yield {"prepared": f"{verb} {addons.label(path)}\n"}

    def _compare_release(self, part: Part, objects: list[Object]) -> Iterator[calls.Comparison]:
        held = _by_identity(manifest.load(self.call(addons.READ, self._named(part))["manifest"]), part.release)
        for key, item in _by_identity(objects, part.release).items():
            if item != held.get(key):
                is_hidden = item["kind"] == "Secret" and key in held
                yield {"label": manifests.label(item), "before": {} if is_hidden else held.get(key), "after": item}
