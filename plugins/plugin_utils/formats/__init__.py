"""Parsers for what users write, and for the documents of other programs."""
