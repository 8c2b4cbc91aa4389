"""Karmada's objects."""
