"""Renewing certificates with no controller. Only masters have the CAs' keys, so they sign for the others."""
