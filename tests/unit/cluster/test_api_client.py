"""Writes to the real API server whose answers are lost on the way back."""

import pytest

from plugins.module_utils.cluster import kube, tokens
from plugins.module_utils.host import web
from plugins.module_utils.shared.errors import HostError, NotYet
from plugins.plugin_utils.controller import kubeconfig_file
from unit import api_server

kubeconfig = api_server.api_server


@pytest.fixture
def api(kubeconfig):
    return kube.Api(access=kubeconfig_file.access(str(kubeconfig)), patience=20)


@pytest.fixture
def lost(monkeypatch):
    """The first POST is carried out, but looks like a time-out."""
    request, urls = web.request, []

    def losing(url, context, method, *rest):
        answer = request(url, context, method, *rest)
        if method == "POST" and not urls:
            urls.append(url)
            raise NotYet("timed out")
        return answer

    monkeypatch.setattr(web, "request", losing)
    return urls


def test_a_config_map_is_made_though_the_answer_is_lost(api, lost):
    api.put_config_map("record", {"format": "1"})
    assert lost
    assert api.config_map("record") == {"format": "1"}


def test_a_token_is_made_once_though_the_answer_is_lost(api, lost):
    # This server has no controller to sign it.
    with pytest.raises(HostError, match="has not signed cluster-info"):
        tokens.create(api, 60, 0)
    assert lost
    assert len(tokens.names(api)) == 1


def test_a_patch_of_an_outdated_object_goes_back_to_the_caller(api):
    api.put_config_map("contested", {"writer": "first"})
    path = f"{kube.SYSTEM}/configmaps/contested"
    outdated = {"metadata": {"resourceVersion": api.get(path)["metadata"]["resourceVersion"]}}
    api.merge(path, {"data": {"writer": "second"}})
    with pytest.raises(NotYet, match="answered 409"):
        api.merge(path, outdated | {"data": {"writer": "third"}})
    assert api.config_map("contested") == {"writer": "second"}
