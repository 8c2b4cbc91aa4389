"""The cloud's controller and its configuration."""
