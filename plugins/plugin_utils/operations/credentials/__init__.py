"""The playbooks that issue certificates, or replace keys."""
