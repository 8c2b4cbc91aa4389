"""Starts a container host again after it has rebooted, which only ends its init: reboots.py PID MARKER LAB HOST"""

import os
import select
import sys

MARKER = ".rebooting"
# systemd runs this last of all, and tells it how it is about to end.
HOOK = "usr/lib/systemd/system-shutdown/lab"
HOOK_TEXT = f'#!/bin/sh\n[ "$1" != reboot ] || touch /{MARKER}\n'

if __name__ == "__main__":
    pid, marker, lab, host = sys.argv[1:]
    select.select([os.pidfd_open(int(pid))], [], [])
    if os.path.exists(marker):
        os.execv(sys.executable, [sys.executable, lab, "start", host])
