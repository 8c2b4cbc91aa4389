"""Backups on the controller, and their encryption."""
