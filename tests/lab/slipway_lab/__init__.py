"""The test lab: systemd hosts under runc, and an offline bundle to install on them."""
