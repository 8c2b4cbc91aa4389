"""A ProxyCommand for ssh that makes each round trip 50 ms longer: delay.py HOST PORT"""

import os
import queue
import socket
import sys
import threading
import time

ONE_WAY = 0.025


def relay(read, write):
    pending = queue.SimpleQueue()

    def receive():
        while block := read(1 << 16):
            pending.put((time.monotonic() + ONE_WAY, block))
        pending.put(None)

    threading.Thread(target=receive, daemon=True).start()
    for due, block in iter(pending.get, None):
        time.sleep(max(0, due - time.monotonic()))
        write(block)
    os._exit(0)


# TCP's own handshake.
time.sleep(2 * ONE_WAY)
host = socket.create_connection((sys.argv[1], int(sys.argv[2])))
host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
threading.Thread(target=relay, args=(lambda size: os.read(0, size), host.sendall)).start()
relay(host.recv, lambda block: (sys.stdout.buffer.write(block), sys.stdout.buffer.flush()))
