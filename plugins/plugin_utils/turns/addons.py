"""Applying, removing and pruning the add-ons."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...module_utils.cluster import manifests
from ...module_utils.shared import calls
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.k8s import Object
from ...module_utils.shared.operations import addons
from ...module_utils.steps import stored
from ...module_utils.steps.addons import applying, pruning
from ..addons import built_in
from ..artifacts.catalog import Part
from ..base.changes import Change
from ..base.problems import refuse_if_any
from ..base.yaml_text import to_yaml
from ..controller import helm
from ..controller.addons import chart_rendering, loading
from ..formats import manifest, patches
from ..pki import certificates
from ..planning import addon_plan
from ..planning.plan import Plan
from ..planning.turn import Step
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task


def as_diff(comparisons: Iterable[calls.Comparison]) -> Iterator[Result]:
    """Only the fields that differ, so that no more of an object is shown than has to be."""
    for each in comparisons:
        label = each["label"]
        before = each["before"]
        after = each["after"]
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


def apply(plan: Plan) -> Step:
    changes = plan.cluster_changes.get("addons", [])
    return Step("Apply the add-ons", _apply, on=plan.leader, changes=changes, runs_in_check=True)


def _apply(task: Task) -> Result:
    result = task.report(task.planned)
    if task.checking and not task.diffing:
        return result
    loaded = load(task)
    if task.diffing:
        result["diff"] += _preview(task, loaded)
    if task.checking:
        return result
    actions = _converge_all(task, loaded)
    return result | {"changed": bool(actions), "actions": actions}


def load(task: Task) -> dict[str, loading.Loaded]:
    loaded, findings = loading.load(task.inputs().spec, task.cluster.artifacts)
    refuse_if_any(findings)
    return {each.part.name: each for each in loaded}


def _wanted(loaded: Mapping[str, loading.Loaded], change: Change) -> loading.Loaded:
    return loaded.get(change.subject) or loading.Loaded(Part(change.subject, addons.ABSENT))


def _named(task: Task, part: Part) -> addons.Named:
    return {"part": part.name, "release": part.release, "timeout": task.settings.timeout}


def _settling(task: Task, wanted: loading.Loaded, objects: list[Object]) -> addons.Settle:
    waits = bool(wanted.addon and wanted.addon.waits)
    signing = certificates.signing(task.settings) if built_in.wants_certificate(objects) else None
    return {
        **_named(task, wanted.part),
        "inputs": wanted.part.inputs,
        "objects": objects,
        "waits": waits,
        "signing": signing,
    }


def _converge_all(task: Task, loaded: Mapping[str, loading.Loaded]) -> list[str]:
    actions: list[str] = []
    for change in task.planned:
        try:
            if change.verb == "prune" or _converge(task, _wanted(loaded, change)):
                actions.append(str(change))
        except HostError as error:
            raise HostError(f"{change.subject}: {error}", actions) from None
    # Last, since an object may have moved to a later add-on.
    parts = [change.subject for change in task.planned]
    is_confirmed = addon_plan.is_confirmed(task.context)
    kept = task.change(
        pruning.prune, addons.Prune(parts=parts, is_confirmed=is_confirmed, timeout=task.settings.timeout)
    )
    for part in (part for part in kept if kept[part]):
        task.warn(addon_plan.of_kept(part, kept[part], task.settings.cluster_name))
    return actions


def _converge(task: Task, wanted: loading.Loaded) -> bool:
    """A plan that was made while the API was down has every add-on."""
    part = wanted.part
    objects = wanted.objects
    held = task.call(applying.read, _named(task, part))
    if held["inputs"] == part.inputs:
        return False
    if wanted.addon and wanted.addon.chart and wanted.file:
        file = wanted.file
        if held["is_half_removed"]:
            _uninstall(task, part, held["manifest"])
        install: addons.Install = {
            **_named(task, part),
            "chart": {"name": str(file), "sha256": file.sha256, "source": task.send(file.path, "chart.tgz")},
            "values": chart_rendering.values_text(wanted.addon.chart),
            "former": _heads(manifest.of_helm(held["manifest"]), part.release),
        }
        task.change(applying.install, install)
        # Not as the answer to that call, which the host keeps: a manifest may hold Secrets.
        installed = task.call(applying.read, _named(task, part))
        objects = _heads(manifest.of_helm(installed["manifest"]), part.release)
    elif held["release"] and part.inputs == addons.ABSENT:
        wanted = replace(wanted, part=replace(part, release=held["release"]))
        _uninstall(task, wanted.part, held["manifest"])
    task.change(applying.settle, _settling(task, wanted, objects))
    return True


def _uninstall(task: Task, part: Part, held_manifest: str) -> None:
    owners = _by_identity(
        task.call(applying.read_data_owners, calls.Timed(timeout=task.settings.timeout)), part.release
    )
    going = [
        item
        for item in manifest.of_helm(held_manifest)
        if item["kind"] not in addons.GUARDED and owners.keys().isdisjoint(_by_identity([item], part.release))
    ]
    text = "".join(f"---\n{helm.as_json(item)}\n" for item in going)
    task.change(applying.uninstall, addons.Uninstall(**_named(task, part), manifest=text))


def _preview(task: Task, loaded: Mapping[str, loading.Loaded]) -> Iterator[Result]:
    is_live = task.stored(run_store.STATE, task.host).cluster
    settlings = []
    for change in task.planned:
        wanted = _wanted(loaded, change)
        objects = wanted.rendered(task.cluster.artifacts, task.settings)
        namespace = wanted.part.release
        lasting = _heads(objects, namespace) if namespace else objects
        settlings.append(_settling(task, wanted, lasting))
        if not is_live:
            yield from as_diff({"label": manifests.label(item), "before": None, "after": {}} for item in lasting)
        elif change.verb == "store" and namespace:
            yield from as_diff(_compare_release(task, wanted.part, objects))
        elif change.verb == "store":
            request = calls.Compare(objects={change.subject: objects}, paths=None, timeout=task.settings.timeout)
            yield from as_diff(task.call(stored.compare, request))
    leaving = task.call(pruning.would_leave, settlings) if is_live and settlings else {}
    for state in leaving.values():
        for path in state["leaving"]:
            stays = path in state["guarded"] and not addon_plan.is_confirmed(task.context)
            verb = "keep, for want of slipway_confirm," if stays else "delete"
            yield {"prepared": f"{verb} {addons.label(path)}\n"}


def _compare_release(task: Task, part: Part, objects: list[Object]) -> Iterator[calls.Comparison]:
    held = _by_identity(manifest.of_helm(task.call(applying.read, _named(task, part))["manifest"]), part.release)
    for key, item in _by_identity(objects, part.release).items():
        if item != held.get(key):
            is_hidden = item["kind"] == "Secret" and key in held
            yield {"label": manifests.label(item), "before": {} if is_hidden else held.get(key), "after": item}
