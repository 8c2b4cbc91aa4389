"""Manifests and patches mean what they mean to the real kubectl, or are refused."""

import json
import random
import subprocess

import pytest
from slipway_lab import conda

from plugins.plugin_utils.base import yaml_text
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.formats import addons, api_kinds, strategic_merge
from unit import api_server
from unit.programs import VERSIONS

PORTS = [{"containerPort": 80}, {"containerPort": 443, "name": "tls"}]
MOUNTS = [{"name": "data", "mountPath": "/a"}, {"name": "data", "mountPath": "/b"}]
CONTAINER = {"name": "a", "image": "a:1", "args": ["-x", "-y"], "ports": PORTS, "volumeMounts": MOUNTS}
POD = {
    "containers": [CONTAINER | {"env": [{"name": "A", "value": "a"}]}, {"name": "b", "image": "b:1"}],
    "hostAliases": [{"ip": "192.0.2.1", "hostnames": ["one"]}, {"ip": "192.0.2.2", "hostnames": ["two"]}],
    "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1}, {"topologyKey": "host", "maxSkew": 1}],
    "tolerations": [{"key": "a"}, {"key": "b"}],
    "securityContext": {"sysctls": [{"name": "a", "value": "1"}, {"name": "b", "value": "2"}]},
}
OBJECTS = {
    "Pod": {"spec": POD},
    "Service": {"spec": {"ports": [{"port": 80, "name": "web"}, {"port": 443, "name": "tls"}]}},
}


def whole(kind, version="v1", **fields):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": "x", "finalizers": ["a"]},
        **OBJECTS.get(kind, {}),
        **fields,
    }


def kubectl_patch(folder, text, patch):
    command = [conda.kubernetes(VERSIONS[-1]) / "kubectl", "patch", "--local", "-f-", "-ojson", "-p", json.dumps(patch)]
    done = subprocess.run(command, input=text, env={"HOME": str(folder)}, capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else None


def patched(obj, change):
    [result], warnings = addons.patched([obj], [addons.patch({"kind": obj["kind"], **change})])
    return result, warnings


def unordered(value):
    if isinstance(value, dict):
        return {key: unordered(entry) for key, entry in value.items()}
    return (
        sorted(map(unordered, value), key=lambda each: json.dumps(each, sort_keys=True))
        if isinstance(value, list)
        else value
    )


def part_of(value, dice):
    """Some of its fields and entries, a few of them changed or deleted."""
    if isinstance(value, dict):
        kept = {key: part_of(entry, dice) for key, entry in value.items() if dice.random() < 0.75}
        return {key: None if dice.random() < 0.03 else entry for key, entry in kept.items()}
    if isinstance(value, list):
        return [part_of(entry, dice) for entry in dice.sample(value, dice.randint(1, len(value)))]
    return value if dice.random() < 0.8 else value * 2


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_patch_that_both_take_gives_the_same(tmp_path, kind):
    dice = random.Random(1)
    compared = 0
    for _ in range(60):
        field, value = dice.choice(list(OBJECTS[kind]["spec"].items()))
        change = {"spec": {field: part_of(value, dice)}}
        try:
            ours, _ = patched(whole(kind), change)
        except Invalid:
            continue
        theirs = kubectl_patch(tmp_path, json.dumps(whole(kind)), change)
        names = [port["name"] for port in ((theirs or {}).get("spec", {}).get("ports", ())) if "name" in port]
        # kubectl adds a port whose number has changed, and the API server then refuses the name that two have.
        if (
            theirs
            and len(set(names)) == len(names)
            and json.dumps(theirs).count('"tls"') < 2
            and "null" not in json.dumps(theirs)
        ):
            compared += 1
            assert unordered(ours) == unordered(theirs), change
    assert compared > 20


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("Service", {"spec": {"ports": [{"nodePort": 30080}]}}, "no port in spec.ports"),
        ("Service", {"spec": {"ports": [{"port": 80, "protocol": "UDP"}]}}, "a second port 80"),
        ("Pod", {"spec": {"containers": [{"image": "c:1"}]}}, "no name in spec.containers"),
        ("Pod", {"spec": {"containers": [{"name": "a", "env": [{"value": "b"}]}]}}, "no name in spec.containers.env"),
        ("Pod", {"spec": {"containers": [{"name": "a", "volumeMounts": [{"name": "data"}]}]}}, "matches 2"),
        ("Pod", {"spec": {"securityContext": {"sysctls": [{"name": "a", "value": "3"}]}}}, "kubectl would replace"),
        ("Pod", {"metadata": {"labels": {"version": 1.10}}}, "loses zeros"),
        ("Pod", {"spec": {"containers": [{"name": "a", "resources": {"limits": {"memory": "2GB"}}}]}}, "a quantity"),
        ("Pod", {"metadata": None}, "without apiVersion, kind or metadata.name"),
    ],
)
def test_an_unclear_patch_is_refused_with_its_object(kind, change, words):
    with pytest.raises(Invalid, match=f"the {kind} x that .*{words}"):
        patched(whole(kind), change)


def test_no_entry_is_dropped_in_silence():
    service, warnings = patched(whole("Service"), {"spec": {"ports": [{"port": 80, "nodePort": 30080}]}})
    assert ([port.get("nodePort") for port in service["spec"]["ports"]], warnings) == ([30080, None], [])
    pod, [warning] = patched(whole("Pod"), {"spec": {"tolerations": [{"key": "c"}]}})
    assert (pod["spec"]["tolerations"], "the whole of spec.tolerations" in warning) == ([{"key": "c"}], True)
    assert patched(whole("Pod"), {"spec": {"tolerations": [{"key": "c"}, {"$patch": "replace"}]}}) == (pod, [])
    assert patched(whole("Pod"), {"metadata": {"finalizers": ["b"]}})[0]["metadata"]["finalizers"] == ["a", "b"]
    custom = whole("Shop", "example.com/v1", spec={"tills": [{"name": "a"}, {"name": "b"}]})
    assert len(patched(custom, {"spec": {"tills": [{"name": "a", "open": True}]}})[0]["spec"]["tills"]) == 2


def test_every_scalar_is_read_as_kubectl_reads_it(tmp_path):
    words = (
        "y n Y N yes No on OFF y_ _1 0o440 0440 08 0x1F 0b11 -0o7 1_000 1e3 1.5e3 1E-2 .5 +1 12e4567 22:30 ~ 2027-01-01"
    )
    fields = "".join(f"  f{number}: {word}\n  q{number}: '{word}'\n" for number, word in enumerate(words.split()))
    text = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: x}}\nother:\n{fields}"
    theirs = kubectl_patch(tmp_path, text, {})["other"]
    assert addons.objects_in(text)[0]["other"] == yaml_text.as_go_reads(text)[0]["other"] == theirs


def test_where_only_text_can_stand_it_stays_as_written():
    [config, pod, custom] = addons.objects_in("""
        {apiVersion: v1, kind: ConfigMap, metadata: {name: 0123, namespace: 2048}, data: {a: 1.10, b: n, 80: yes}}
---
        {apiVersion: v1, kind: Pod, metadata: {name: p},
         spec: {priority: 7, containers: [{args: [08], env: [{value: 1e3}]}]}}
---
        {apiVersion: a.example/v1, kind: A, metadata: {name: a, labels: {v: 1.10}}, data: {size: 3, open: n}}
    """)
    assert (config["metadata"], config["data"]) == (
        {"name": "0123", "namespace": "2048"},
        {"a": "1.10", "b": "n", "80": "yes"},
    )
    assert pod["spec"] == {"priority": 7, "containers": [{"args": ["08"], "env": [{"value": "1e3"}]}]}
    assert (custom["metadata"]["labels"], custom["data"]) == ({"v": "1.10"}, {"size": 3, "open": False})


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_the_kinds_and_merge_keys_are_those_of_a_real_api_server(tmp_path, version):
    with api_server.running(tmp_path, version) as kubeconfig:

        def get(path):
            return json.loads(api_server.kubectl(kubeconfig, "get", f"--raw={path}").stdout)

        groups = ["v1", *(each["groupVersion"] for group in get("/apis")["groups"] for each in group["versions"])]
        served = {
            f"{group}/{each['kind']}"
            for group in groups
            for each in get(f"/api{'s' * ('/' in group)}/{group}")["resources"]
            if "/" not in each["name"] and "beta" not in group
        }
        schemas = get("/openapi/v2")["definitions"]
    ours = {name for name in api_kinds.built_in(int(version.split(".")[1])) if name not in groups}
    assert ours == served
    keys = {
        (field, schema["x-kubernetes-patch-merge-key"])
        for name, definition in schemas.items()
        for field, schema in definition.get("properties", {}).items()
        if "x-kubernetes-patch-merge-key" in schema and not name.endswith(("Status", "JSONSchemaProps"))
    }
    assert keys - set(strategic_merge._MERGE_KEYS.items()) == {("ports", "port"), ("ports", "containerPort")}
