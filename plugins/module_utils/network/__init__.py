"""One machine's addresses, firewall and routes."""
