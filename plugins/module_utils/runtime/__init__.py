"""One machine's container runtime and images."""
