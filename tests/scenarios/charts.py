"""A small chart, with a hook, a Secret and a claim."""

import json

from scenarios.harness import BUSYBOX


def _object(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def _pod(command, **fields):
    container = {"name": "main", "image": BUSYBOX, "command": ["/bin/sh", "-c", command]}
    return {"containers": [container], "terminationGracePeriodSeconds": 0, **fields}


def web(name, command):
    template = {"metadata": {"labels": {"app": name}}, "spec": _pod(command)}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
    return _object("Deployment", name, "apps/v1", spec=spec)


def claim(name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return _object("PersistentVolumeClaim", name, spec=spec)


def config(name, **data):
    return _object("ConfigMap", name, data=data)


def addon(name, *objects):
    return {"name": name, "manifest": "\n---\n".join(map(json.dumps, objects))}


def shop(folder):
    hook = _object("Job", "migrate", "batch/v1")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    hook["spec"] = {"backoffLimit": 0, "template": {"spec": _pod("{{ .Values.migration }}", restartPolicy="Never")}}
    always = [
        hook,
        web("shop", "echo {{ .Values.greeting }} >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"),
        _object("Secret", "shop", stringData={"password": "{{ .Values.password }}"}),
        claim("orders"),
    ]
    files = {
        "Chart.yaml": json.dumps({"apiVersion": "v2", "name": "shop", "version": "1.0.0"}),
        "values.yaml": json.dumps({"greeting": "hello", "password": "none", "extras": True, "migration": "true"}),
        **{f"templates/{item['kind']}.yaml": json.dumps(item) for item in always},
        **{
            f"templates/extra-{item['kind']}.yaml": f"{{{{ if .Values.extras }}}}\n{json.dumps(item)}\n{{{{ end }}}}"
            for item in (config("banner", text="sale"), claim("cache"))
        },
    }
    (folder / "templates").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder
