"""CAs and certificates."""
