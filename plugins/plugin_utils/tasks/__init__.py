"""The way from Ansible to a step, and from there to a host. No other package imports Ansible."""
