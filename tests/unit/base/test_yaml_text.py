"""YAML as people save it, and as the real kubeadm reads ours."""

import json
import random

import pytest
import yaml

from plugins.plugin_utils.base import yaml_text
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.settings import reader
from unit import builders


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\nb: 2\na: 3", "the key a a second time at line 3"),
        ("spec:\n  - {name: a, x: 1, 'x': 2}", "the key x a second time at line 2"),
        ('{"a": {"b": [1]}, "a": {}}', "the key a"),
        ("kind: A\nspec: {}\nkind: B", "Put a line --- between two objects"),
    ],
)
def test_a_repeated_key_is_named_wherever_it_is(text, words):
    with pytest.raises(Invalid, match=words):
        yaml_text.from_yaml(text)


@pytest.mark.parametrize(
    "text",
    [
        "a: {x: 1}\nb: {x: a}\nx: x",
        "a: 1\n---\na: 2",
        "a: &a {x: 1}\nb: {<<: *a, x: 2}\nc: *a\nd: [a, a]",
        "- {a: 1}\n- {a: 1}",
    ],
)
def test_the_same_key_elsewhere_or_over_a_merged_one_is_fine(text):
    assert yaml_text.from_yaml(text)


@pytest.mark.parametrize(
    "text",
    [json.dumps({"a": {"b": 1}}, indent="\t"), "a:\t# why\n  b: 1\t# how", "a:\r\n  b:\t1\t\r\n", "\ufeffa: {b: 1}"],
)
def test_tabs_and_marks_that_kubernetes_takes_are_taken(text):
    assert yaml_text.from_yaml(text) == [{"a": {"b": 1}}]


def test_json_is_read_as_json_reads_it():
    text = json.dumps({"ship": "\U0001f6a2", "spelt": "\\ud83d\\udea2", "both": "\\\U0001f6a2"})
    assert yaml_text.from_yaml(text) == [json.loads(text)]


def bomb(first, each):
    return f"a0: &a0 {first}\n" + "".join(f"a{n}: &a{n} {each(f'*a{n - 1}')}\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a:\n\tb: 1", "at line 2: a tab indents it"),
        ("```yaml\na: 1\n```", "at line 1: it is a Markdown fence"),
        ("a: 1\nb:\xa02\nc: 3", "at line 2: it has a no-break space"),
        ("[" + "1," * 400_000 + "]", "over the limit of 50,000 values"),
        (bomb("[1]", lambda old: f"[{old}, {old}, {old}]"), "over the limit"),
        (bomb("{x: 1}", lambda old: f"{{<<: [{old}, {old}, {old}]}}"), "over the limit"),
        (f"a: &a {'x' * 500_000}\nb: [*a, *a, *a]", "over the limit"),
        ("&a [*a]", "over the limit"),
        ("- " * 200_000 + "1", "nested more than 40"),
        ("[" * 200_000, "nested more than 40"),
    ],
    ids=["tab", "fence", "space", "values", "aliases", "merges", "text", "itself", "blocks", "brackets"],
)
def test_what_cannot_be_read_is_refused_before_it_is_built(text, words, monkeypatch):
    monkeypatch.setattr(yaml, "load_all", None)
    with pytest.raises(Invalid, match=words):
        yaml_text.from_yaml(text)


PIECES = (
    *("y", "n", "Y", "N", "yes", "No", "ON", "off", "null", "~", "true", "e", "E", "inf", "NaN", "a", "<<", "="),
    *("0", "1", "8", "12", "0x", "0X", "0o", "0b", "F", "_", ".", "-", "+", ":", "2031-01-02", "T", "---", "..."),
    *(" ", "\t", "\n", "#", "'", '"', "\\", ",", "*", "&", "!", "|", ">", "%", "@", "{", "[", "?", "$(A)", "{{"),
    *("é", "\U0001f6a2", "\x85", "\xa0", "\u2028", "\ufeff", "\0", "\x1b", "\u201c", "\udc80"),
)


def texts(count):
    chance = random.Random(1)
    pools = [PIECES[:36], PIECES]
    made = ("".join(chance.choices(chance.choice(pools), k=chance.randint(1, 4))) for _ in range(count))
    return list(dict.fromkeys([*PIECES, "12e45", "0812345", "1_0", "+.5", "0b-1", *made]))


def is_taken(**given):
    return not reader.read(builders.variables(**given))[1]


def as_kubeadm_reads(kubeadm, documents):
    """It prints its own reading of the file."""
    path = kubeadm.folder / "old.yaml"
    path.write_text(yaml_text.to_yaml(documents.init, documents.cluster))
    printed = kubeadm.run("config", "migrate", f"--old-config={path}")
    return list(yaml.load_all(printed, yaml.BaseLoader))


def test_any_text_as_a_flag_a_label_or_a_taint_reaches_kubeadm_unchanged_or_is_refused(kubeadm):
    given = texts(3000)
    flags = {f"f{n}": text for n, text in enumerate(given) if is_taken(api_server_args={"f": text})}
    names = {text: "x" for text in given if is_taken(api_server_args={text: "x"})}
    words = [text for text in given if is_taken(node_labels={"key": text})]
    taints = [{"key": f"k{n}", "value": word, "effect": "NoSchedule"} for n, word in enumerate(words)]
    keys = sorted({word.strip("\n") for word in words} - {""})
    taints += [{"key": word, "effect": "NoExecute"} for word in keys]
    assert min(len(flags), len(names), len(words)) > 300
    names = {name.strip().lstrip("-"): "x" for name in names}
    init, cluster = as_kubeadm_reads(kubeadm, builders.documents(api_server_args=flags | names, node_taints=taints))
    read = {arg["name"]: arg["value"] for arg in cluster["apiServer"]["extraArgs"]}
    # A vault's last line break is the one thing that goes.
    assert {name: read[name] for name in flags | names} == {k: text.strip("\n") for k, text in (flags | names).items()}
    found = [(taint["key"], taint.get("value", "")) for taint in init["nodeRegistration"]["taints"][1:]]
    assert found == [(taint["key"], taint.get("value", "").strip("\n")) for taint in taints]


@pytest.mark.parametrize("name", ["y", "n", "off", "null", "12e45", "0812345", "0x1f", "0o17", "1.5", "2031-01-02"])
def test_a_name_that_go_would_read_as_something_else_stays_text(newest_kubeadm, name):
    documents = builders.documents(for_node=builders.node(name=name), cluster_name=name)
    init, cluster = as_kubeadm_reads(newest_kubeadm, documents)
    assert (init["nodeRegistration"]["name"], cluster["clusterName"]) == (name, name)
