"""A call that is sent again, for its answer was lost."""

import fcntl
import multiprocessing
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plugins.module_utils.host import last_call


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    path = tmp_path / "run/last-call"
    monkeypatch.setattr(last_call, "_PATH", str(path))
    return path


def test_it_gets_the_first_answer_and_another_call_gets_its_own(kept):
    answers = [last_call.once(call_id, lambda text=text: text) for call_id, text in ("a1", "a2", "b3")]
    assert answers == ["1", "1", "3"]
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600


def test_it_waits_for_a_first_try_that_is_still_at_work():
    has_begun, may_end = threading.Event(), threading.Event()

    def slow():
        has_begun.set()
        may_end.wait(60)
        return "first"

    with ThreadPoolExecutor() as pool:
        pool.submit(last_call.once, "a", slow)
        has_begun.wait(60)
        second = pool.submit(last_call.once, "a", lambda: "second")
        with pytest.raises(TimeoutError):
            second.result(timeout=0.2)
        may_end.set()
    assert second.result() == "first"


def test_it_is_carried_out_if_the_first_try_died():
    with pytest.raises(ZeroDivisionError):
        last_call.once("a", lambda: 1 / 0)
    assert last_call.once("a", lambda: "second") == "second"


def test_a_server_that_a_call_leaves_running_does_not_hold_up_the_next(kept):
    servers = []

    def start_server():
        servers.append(multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,)))
        servers[0].start()
        return "serving"

    last_call.once("a", start_server)
    try:
        with open(f"{kept}.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert last_call.once("b", lambda: "next") == "next"
    finally:
        servers[0].kill()
