"""Which keys and logins a cluster has, for the tests that replace them."""

import base64

_OWN_SERVER = "--server=https://$(hostname):6443"


def keys_in_etcd(lab, on="m1"):
    """The names of the keys under which Secrets are stored. None stands for no key."""
    values = [base64.b64decode(entry["value"]) for entry in lab.etcdctl("get --prefix /registry/secrets/", on)["kvs"]]
    return {value.split(b":")[4] if value.startswith(b"k8s:enc:") else None for value in values}


def is_accepted(lab, masters, login):
    """By every API server, whether or not the client would trust them."""
    command = f"kubectl {login} --insecure-skip-tls-verify {_OWN_SERVER} auth whoami 2>&1"
    answers = [lab.ssh(master, command, check=False) for master in masters]
    assert len({"Username" in answer for answer in answers}) == 1, answers
    return "Username" in answers[0]


def with_token(token):
    return f"--kubeconfig=/dev/null --token={token}"


def leaked_admin(lab, masters):
    """The login of a copy of the administrator's kubeconfig as it is now."""
    for master in masters:
        lab.ssh(master, "cp /etc/kubernetes/admin.conf /root/leaked.conf")
    return "--kubeconfig=/root/leaked.conf"


def write_secret(lab, master, name):
    """Through that master's own API server. The Secret holds its name."""
    lab.kubectl(f"{_OWN_SERVER} create secret generic {name} --from-literal=word={name}", master)


def is_readable(lab, master, name):
    word = lab.kubectl(f"{_OWN_SERVER} get secret {name} -o jsonpath={{.data.word}}", master, check=False)
    return base64.b64decode(word) == name.encode()


def assert_all_readable(lab, masters, names):
    assert [(master, name) for master in masters for name in names if not is_readable(lab, master, name)] == []
    for master in masters:
        lab.kubectl(f"{_OWN_SERVER} get secrets --all-namespaces", master)
