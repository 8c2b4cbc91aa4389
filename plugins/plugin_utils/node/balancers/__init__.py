"""The ways to the API servers."""
