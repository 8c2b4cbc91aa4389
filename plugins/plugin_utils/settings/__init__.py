"""The one table of settings, and its readers."""
