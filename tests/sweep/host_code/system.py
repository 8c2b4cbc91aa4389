"""`subprocess`, `socket`, `http.client`, `time` and threads, on the modelled machine."""

import http.client
import io
import json
import subprocess
import threading
import time
from concurrent import futures
from types import SimpleNamespace

from ..model import commands, network, trust

# They change nothing, so a power cut before one is the same as before the next effect.
_READING = ("show", "list", "list-unit-files", "validate", "--dry-run", "--simulate", "--unit", "--version", "version")
_IDLE_THREAD = SimpleNamespace(start=lambda: None, join=lambda: None)


class _InOrder(futures.Executor):
    """Threads would make the order of effects a matter of chance."""

    def __init__(self, _workers):
        super().__init__()

    def submit(self, work, /, *arguments):
        future = futures.Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class _Response(io.BytesIO):
    def __init__(self, status, text):
        super().__init__(text.encode())
        self.status = status


class _Connection:
    def __init__(self, seat, address, context=None, **_):
        self._seat, self._address, self._client = seat, address, context or trust.Client()

    def request(self, method, target, body, headers=None):
        seat, kind = self._seat, (headers or {}).get("Content-Type", "")
        is_for_objects = target.startswith("/api")
        seat.settle() if is_for_objects else seat.world.start_processes()
        url, body = f"https://{self._address}{target}", json.loads(body or "{}")
        self._answer = network.request(seat.world, seat.machine, url, self._client, method, body, kind)
        seat.is_settled &= method == "GET" or target.endswith(("/status", "/list", "/range"))

    def connect(self):
        address, _, port = self._address.rpartition(":")
        network.connect(self._seat.world, self._seat.machine, address, int(port))

    def getresponse(self):
        return _Response(*self._answer)

    def close(self):
        pass


class System:
    def __init__(self, seat):
        self._seat = seat

    def libraries(self):
        def connection(*arguments, **options):
            return _Connection(self._seat, *arguments, **options)

        client = SimpleNamespace(
            HTTPConnection=connection, HTTPSConnection=connection, HTTPException=http.client.HTTPException
        )
        return {
            "subprocess": SimpleNamespace(
                run=self._run, CompletedProcess=subprocess.CompletedProcess, TimeoutExpired=subprocess.TimeoutExpired
            ),
            "http.client": SimpleNamespace(client=client),
            "socket": SimpleNamespace(
                gethostname=lambda: self._seat.machine.name, create_connection=self._connect, AF_INET=2, AF_INET6=10
            ),
            "platform": SimpleNamespace(machine=lambda: "x86_64", release=lambda: "6.12.0"),
            "sys": SimpleNamespace(executable="/usr/bin/python3"),
            "signal": SimpleNamespace(signal=lambda *_: None, SIGHUP=1, SIG_IGN=1),
            # The only thread tells of a module's progress.
            "threading": SimpleNamespace(Event=threading.Event, Thread=lambda **_: _IDLE_THREAD),
            "concurrent.futures": SimpleNamespace(
                ThreadPoolExecutor=_InOrder, wait=futures.wait, FIRST_EXCEPTION=futures.FIRST_EXCEPTION
            ),
            "time": SimpleNamespace(
                **{name: getattr(time, name) for name in ("time", "strftime", "strptime", "gmtime")},
                sleep=self._sleep,
                monotonic=lambda: self._seat.world.clock,
                clock_gettime=lambda _: time.time() - self._seat.machine.booted_at,
                CLOCK_BOOTTIME=7,
            ),
        }

    def _run(self, command, env, input, **_):
        seat = self._seat
        seat.settle() if "join" in command else seat.world.start_processes()
        if set(command).isdisjoint(_READING):
            seat.act()
        try:
            return subprocess.CompletedProcess(
                command, 0, commands.run(seat.world, seat.machine, command, env, input), ""
            )
        except OSError as error:
            return subprocess.CompletedProcess(command, 1, "", str(error))

    def _connect(self, address, timeout=None):
        self._seat.world.start_processes()
        # Every address of a pod or a Service answers.
        if not address[0].startswith("10."):
            network.connect(self._seat.world, self._seat.machine, *address)
        return io.BytesIO()

    def _sleep(self, seconds):
        self._seat.world.clock += max(seconds, 1)
        self._seat.is_settled = False
