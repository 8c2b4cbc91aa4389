"""What crosses to a host for one playbook alone."""
