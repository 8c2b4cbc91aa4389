"""One machine: its disk, processes, kernel, systemd and ledger."""
