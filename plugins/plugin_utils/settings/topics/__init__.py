"""The settings, with a class for each topic. Its docstring is the topic's heading in docs/reference/settings.md."""
