"""Charts as the real helm packs, reads and renders them, and the images that they name."""

import json
import subprocess
from dataclasses import replace

import pytest
from scenarios import charts

from plugins.plugin_utils.artifacts import bundle
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.controller import chart_archive
from plugins.plugin_utils.controller.addons import chart_files, loading
from plugins.plugin_utils.formats import addon_images, addons
from unit import builders, networks
from unit.web import plain_server, sha256

ONLINE = replace(builders.artifacts(), offline=False)
MAIN = "r.example.com/main:1"


@pytest.fixture(autouse=True)
def _helm(monkeypatch, tmp_path):
    networks.put_helm_on_path(monkeypatch)
    monkeypatch.chdir(tmp_path)


def chart(folder, name="", **files):
    files["Chart.yaml"] = json.dumps({"apiVersion": "v2", "name": name or folder.name, "version": "1.0.0"})
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def load(*entries, **given):
    settings = builders.settings(addons=list(entries), cache_dir="cache", **given)
    loaded, findings = loading.load(builders.alone(settings), ONLINE)
    return loaded, " ".join(finding.text for finding in findings), settings


def shown(folder, expression, *earlier, **entry):
    """What a template gives."""
    (folder / "templates").mkdir(exist_ok=True)
    (folder / "templates/a.yaml").write_text(
        json.dumps(charts.config("a")).replace("{}", f"{{{{ {expression} | toJson }}}}")
    )
    loaded, said, settings = load(*earlier, {"chart": str(folder), **entry})
    return said or loaded[-1].rendered(ONLINE, settings)[0]["data"]


@pytest.mark.parametrize("version", networks.HELMS)
@pytest.mark.parametrize(
    "ignored", ["", "/*.json", "*.json", "a/", "a/*.json", "b", "# c\n\n  *.txt  ", "old-*.tgz", "sub/"]
)
def test_a_folder_gives_what_helm_packs(tmp_path, monkeypatch, version, ignored):
    monkeypatch.setenv("PATH", str(networks.helm(version).parent))
    names = ["top.json", "a/one.json", "a/b/two.json", "c/a", "c/b/x.txt", "templates/.hidden.yaml"]
    folder = chart(tmp_path / "c", **dict.fromkeys(names, "{}"), **{".helmignore": ignored})
    chart(folder / "charts/sub", "renamed", **{"inner.json": "{}", "x.txt": ""})
    subprocess.run(
        ["helm", "package", chart(tmp_path / "old"), "-d", folder / "charts"], check=True, capture_output=True
    )

    def as_helm_packs(source):
        subprocess.run(["helm", "package", source], check=True, capture_output=True)
        return chart_archive.files(tmp_path / "c-1.0.0.tgz")

    ours = chart_archive.pack(folder, tmp_path / "cache", None)
    subprocess.run(["/bin/tar", "-xf", ours, "--use-compress-program=/bin/gzip"], check=True)
    (tmp_path / "chart/.helmignore").write_text("")
    assert set(as_helm_packs(tmp_path / "chart")) == set(as_helm_packs(folder))
    assert "templates/.hidden.yaml" not in chart_archive.files(ours)


def test_helm_reads_a_file_of_values_itself(tmp_path):
    (tmp_path / "v.yaml").write_text("enabled: n\nmode: 0o440\nsince: 2027-01-01\nbase: &b {x: 1}\nmore: {<<: *b}\n")
    wanted = {"enabled": False, "mode": 288, "since": "2027-01-01", "base": {"x": 1}, "more": {"x": 1}}
    assert shown(chart(tmp_path / "c"), ".Values", values="v.yaml") == wanted
    assert shown(tmp_path / "c", ".Values", values=(tmp_path / "v.yaml").read_text()) == wanted


@pytest.mark.parametrize("values", [{"ui": {"enabled": "n"}}, {"debug": "false"}, {"debug": "No"}])
def test_text_that_would_turn_a_switch_on_is_refused(tmp_path, values):
    folder = chart(tmp_path / "c", **{"values.yaml": "debug: true\ncountry: de\n"})
    assert "any text turns that on" in shown(folder, ".Values", values=values)
    assert shown(folder, ".Values", values={"country": "no"})["country"] == "no"
    assert shown(folder, ".Values.podLabels", values={"podLabels": {"enabled": "false"}}) == {"enabled": "false"}


def test_what_helm_accepts_of_a_chart_is_not_refused_and_what_it_cannot_install_is(tmp_path):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: {{ .Release.Namespace }} }\n"
    folder = chart(tmp_path / "c", **{"templates/a.yaml": text + "data:\n  a: b\n  a: Note:\xa0c\n"})
    assert load({"chart": str(folder)})[1] == ""
    assert "does not quote the namespace of the ConfigMap a" in load({"chart": str(folder), "namespace": 2048})[1]
    (folder / "values.yaml").write_text("$ANSIBLE_VAULT;1.1;AES256\n30\n")
    assert "values.yaml is encrypted with Ansible Vault" in load({"chart": str(folder)})[1]


def test_a_chart_sees_the_kinds_of_the_cluster_of_earlier_add_ons_and_of_its_own_crds(tmp_path):
    def crd(kind):
        spec = {"group": "a.example", "names": {"kind": kind}, "versions": [{"name": "v1", "served": True}]}
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": kind},
            "spec": spec,
        }

    first = chart(tmp_path / "first", **{"templates/a.yaml": json.dumps(crd("First"))})
    folder = chart(tmp_path / "c", **{"crds/a.yaml": json.dumps(crd("Own"))})
    asked = [
        "policy/v1/PodDisruptionBudget",
        *(f"a.example/v1{kind}" for kind in ("", "/First", "/Plain", "/Own", "/No")),
    ]
    expression = "list " + " ".join(f'(.Capabilities.APIVersions.Has "{name}")' for name in asked)
    earlier = [{"chart": str(first)}, charts.addon("plain", crd("Plain"))]
    assert shown(folder, expression, *earlier) == [True] * 5 + [False]


def test_a_chart_that_would_come_without_tls_needs_a_checksum(tmp_path, site):
    def answer(request):
        return 200, {}, (tmp_path / request.path[1:]).read_bytes()

    with plain_server(answer) as (url, _):
        for command in (["package", charts.shop(tmp_path / "shop")], ["repo", "index", ".", f"--url={url}"]):
            subprocess.run(["helm", *command], check=True, capture_output=True)
        site.put("index.yaml", (tmp_path / "index.yaml").read_bytes())
        entry = {"chart": "shop", "version": "1.0.0"}
        for repo in (url, site.url):
            assert "would come without TLS" in load(entry | {"repo": repo}, trusted_cas=site.ca)[1]
        assert "and not its `checksum`" in load(entry | {"repo": url, "checksum": "0" * 63 + "a"})[1]
        assert load(entry | {"repo": url, "checksum": sha256((tmp_path / "shop-1.0.0.tgz").read_bytes())})[1] == ""


def test_a_bundles_chart_is_held_against_its_checksum_too(tmp_path):
    subprocess.run(["helm", "package", chart(tmp_path / "c")], check=True, capture_output=True)
    archive = tmp_path / "c-1.0.0.tgz"
    digest = sha256(archive.read_bytes())
    settings = builders.settings(addons=[{"chart": str(archive), "checksum": digest}], cache_dir="cache")
    wanted = settings.addons[0].chart
    file = replace(chart_files.find(wanted, ONLINE, settings), path=str(archive.rename("bundled.tgz").absolute()))
    bundled = replace(ONLINE, offline=True, files=(file,))
    assert chart_files.find(wanted, bundled, settings).sha256 == digest
    with pytest.raises(Invalid, match=f"in slipway_bundle whose SHA-256 is {digest}, and not its `checksum`"):
        chart_files.find(replace(wanted, checksum="a" * 64), bundled, settings)


def test_the_files_of_a_folder_are_chosen_again_when_a_subchart_gets_another_name(tmp_path):
    folder = chart(tmp_path / "c")
    chart(folder / "charts/one")
    chart(folder / "charts/two", "other")
    (folder / "charts/one/Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": "other", "version": "2.0.0"}))
    chart_archive.pack(folder, tmp_path / "cache", None)
    chart(folder / "charts/one", "own")
    packed = chart_archive.files(chart_archive.pack(folder, tmp_path / "cache", None))
    assert {"charts/one/Chart.yaml", "charts/two/Chart.yaml"} <= set(packed)


@pytest.mark.parametrize("host", ["docker.io", "registry-1.docker.io"])
def test_a_login_for_docker_hub_stands_where_helm_looks_for_it(tmp_path, host):
    settings = builders.settings(registries={"docker.io": {"username": "me", "password": "mine"}})
    list(chart_files._of_registry(f"oci://{host}/team/shop", settings, tmp_path))
    assert list(json.loads((tmp_path / "registry/config.json").read_text())["auths"]) == ["https://index.docker.io/v1/"]


def pod(**fields):
    spec = {"containers": [{"name": "main", "image": MAIN, **fields}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}


def custom(**spec):
    return {"apiVersion": "a.example/v1", "kind": "Database", "metadata": {"name": "d"}, "spec": spec}


ONE = "r.example.com/team/one:v1.2"
SHORT = "docker.io/team/one:v1"
MESH = {"global": {"hub": "r.example.com/team", "tag": "v1.2", "proxy": {"image": "one"}, "other": {"image": "two"}}}
PATTERNS = {
    "flag": (pod(args=[f"--solver-image={ONE}"]), [ONE]),
    "flag that does not say so": (pod(args=[f"--config-reloader={ONE}"]), [ONE]),
    "flag and its value": (pod(command=["run", "--engine-image", "team/one:v1"]), [SHORT]),
    "variable": (pod(env=[{"name": "CSI_ATTACHER_IMAGE", "value": "team/one:v1"}]), [SHORT]),
    "several in one": (pod(env=[{"name": "IMAGES", "value": f"team/one:v1,{ONE}"}]), [SHORT, ONE]),
    "custom resource": (custom(version={"image": ONE}), [ONE]),
    "repository and tag": (custom(image={"repository": "r.example.com/team/one", "tag": "v1.2"}), [ONE]),
    "image and version": (
        custom(driver={"repository": "r.example.com/team", "image": "one", "version": "v1.2"}),
        [ONE],
    ),
    "ConfigMap": (charts.config("c", plugin=ONE, HELPER_IMAGE="team/one:v1"), [ONE, SHORT]),
    "a file in a ConfigMap": (charts.config("c", a=f"spec:\n  containers: [{{name: a, image: '{ONE}'}}]\n"), [ONE]),
    "settings in a ConfigMap": (charts.config("c", a=f"[a]\nimage = {ONE}\nhost = db:5432\n"), [ONE]),
    "hub and tag": (charts.config("c", values=json.dumps(MESH)), [ONE]),
    "placeholder": (pod(image="auto"), []),
    "addresses": (
        pod(args=["--image-server=cache:5000", "--url=https://a.example.com/b:1.2", "a.example.com:443"]),
        [],
    ),
    "no image": (pod(env=[{"name": "IMAGE_PULL_POLICY", "value": "Always"}, {"name": "AT", "value": "10:30"}]), []),
    "git and charts": (custom(source={"repository": "github.com/team/one", "tag": "v1.2"}), []),
    "Secret": (charts.config("c", image=ONE) | {"kind": "Secret"}, []),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_bundle_gets_the_images_that_a_chart_names_and_no_other(tmp_path, pattern):
    obj, wanted = PATTERNS[pattern]
    [loaded], said, _ = load({"chart": str(chart(tmp_path / "c", **{"templates/a.yaml": json.dumps(obj)}))})
    assert (said, [image for image in loaded.part.own_images if image != MAIN]) == ("", wanted)
    assert [image for image, _ in loaded.part.guessed_images] == wanted


def test_a_template_in_a_config_map_names_no_image():
    text = "{{ if .Debug }}\ncontainers:\n- name: a\n  image: busybox:1.28\n{{ end }}\n"
    assert addon_images.guessed(addons.objects_in(json.dumps(charts.config("c", a=text)))) == {}


def test_an_entry_adds_and_omits_images_and_the_summary_lists_each_guess():
    entry = charts.addon("shop", pod(args=[f"--a-image={ONE}", "--b-image=team/one:v1"]))
    [loaded], said, settings = load(entry | {"images": "more:1", "omit_images": ["team/one", "gone:1"]})
    assert loaded.part.own_images == (MAIN, ONE, "docker.io/library/more:1")
    assert "names no image docker.io/library/gone:1" in said
    supply = builders.artifacts(more_images=loaded.part.own_images, addons=(loaded.part,))
    lines = bundle.summary(supply, settings, "is built")
    assert {"- kubeadm 1.34.3", f"- {MAIN}", f"- {ONE}, from --a-image in the Pod p of shop"} <= set(lines)
